//! The gauges, which are read from the store for each scrape.

use jiff::Timestamp;
use prometheus::{GaugeVec, Opts, Registry};

use super::register;
use crate::{
    approvals,
    dashboard::{reports::health::Health, request_context::RequestContext},
    sinks::SinkStatus,
};

struct Gauges {
    registry: Registry,
    now: Timestamp,
}

pub fn read_gauges(context: &RequestContext) -> Registry {
    let gauges = Gauges { registry: Registry::new(), now: context.now };
    let verification = context.state.get_verification();
    gauges.set(
        "weir_verify_exit_code",
        verification.exit_code.into(),
        "0 if recently verified as intact.",
    );
    gauges.set_age("weir_verify_age_seconds", verification.time, "Age of the verification.");
    gauges.set(
        "weir_trail_dropped_records",
        verification.dropped_records,
        "Records that gateways dropped.",
    );
    let result = Health::load(context).and_then(|health| {
        gauges.set_health(&health);
        let pending = context.read(|transaction| {
            approvals::count_pending(transaction, context.now.as_microsecond())
        })?;
        gauges.set("weir_approvals_pending", pending, "Pending approval requests.");
        Ok(())
    });
    let is_up = result.is_ok() && context.state.collector.store.is_writable();
    gauges.set("weir_store_up", is_up.into(), "1 while the store accepts reads and writes.");
    gauges.registry
}

impl Gauges {
    fn register_family(&self, name: &str, labels: &[&str], help: &str) -> GaugeVec {
        register(&self.registry, GaugeVec::new(Opts::new(name, help), labels))
    }

    fn set(&self, name: &str, value: u64, help: &str) {
        self.register_family(name, &[], help).with_label_values::<&str>(&[]).set(value as f64);
    }

    fn set_age(&self, name: &str, time: Timestamp, help: &str) {
        self.set(name, self.now.duration_since(time).as_secs().max(0) as u64, help);
    }

    fn set_health(&self, health: &Health) {
        self.set("weir_trail_records", health.records, "Records ever stored.");
        self.set("weir_trail_holes", health.holes, "Gaps in the sequence numbers of a chain.");
        self.set("weir_trail_forks", health.forks, "Batches that contradict their chain.");
        if let Some(checkpoint) = &health.checkpoint {
            self.set_age(
                "weir_checkpoint_age_seconds",
                checkpoint.time,
                "Age of the newest checkpoint.",
            );
        }
        let live_gateways = health.gateways.iter().filter(|gateway| gateway.live);
        self.set("weir_gateways", live_gateways.clone().count() as u64, "Live gateways.");
        let backlog =
            live_gateways.map(|gateway| gateway.backlog_bytes).fold(0, u64::saturating_add);
        self.set(
            "weir_gateway_backlog_bytes",
            backlog,
            "Unsent records, as of the last heartbeats.",
        );
        let mixed_count = health.mixed_workloads.len() as u64;
        self.set(
            "weir_mixed_workloads",
            mixed_count,
            "Workloads whose gateways have different rules.",
        );
        let rejected_count =
            health.iter_rejections().count() + usize::from(health.rule_file_error.is_some());
        self.set(
            "weir_rejected_rule_files",
            rejected_count as u64,
            "Gateways whose latest rule file was rejected.",
        );
        let set_by_sink = |name, help, get_value: fn(&SinkStatus) -> u64| {
            let family = self.register_family(name, &["sink"], help);
            for sink in &health.sinks {
                family.with_label_values(&[&sink.name]).set(get_value(sink) as f64);
            }
        };
        set_by_sink("weir_sink_behind_records", "Unsent records.", |sink| sink.behind);
        set_by_sink("weir_sink_lag_seconds", "Age of the oldest unsent record.", |sink| {
            sink.lag_seconds
        });
        set_by_sink("weir_sink_rejected_events", "Permanently rejected events.", |sink| {
            sink.rejected
        });
        set_by_sink("weir_sink_failing", "1 while delivery fails.", |sink| {
            sink.trouble.is_some().into()
        });
    }
}
