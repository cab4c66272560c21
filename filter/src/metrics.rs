//! The filter's metrics. They are accumulated here and reported on each tick, off the request path.

use weir_audit::proto::{Call, Ending, Judgement};

use crate::host::{Host, MetricKind};

pub struct Metric {
    id: Option<u32>,
    unreported: i64,
}

impl Metric {
    fn define(host: &dyn Host, kind: MetricKind, name: &str) -> Self {
        Self { id: host.define_metric(kind, name), unreported: 0 }
    }

    pub fn add(&mut self, amount: impl TryInto<i64>) {
        self.unreported = self.unreported.saturating_add(amount.try_into().unwrap_or(i64::MAX));
    }

    fn report(&mut self, host: &dyn Host) {
        // Envoy treats an increment of zero as an error.
        let amount = std::mem::take(&mut self.unreported);
        if let Some(id) = self.id.filter(|_| amount != 0) {
            host.increment_metric(id, amount);
        }
    }
}

pub struct Metrics {
    calls: Metric,
    pub refusals: Metric,
    findings: Metric,
    bytes_saved: Metric,
    pub backlog_bytes: Metric,
    pub delivery_failures: Metric,
    pub batches_rejected: Metric,
}

impl Metrics {
    pub fn define(host: &dyn Host) -> Self {
        let define_counter = |name| Metric::define(host, MetricKind::Counter, name);
        Self {
            calls: define_counter("weir_calls"),
            refusals: define_counter("weir_refusals"),
            findings: define_counter("weir_findings"),
            bytes_saved: define_counter("weir_bytes_saved"),
            backlog_bytes: Metric::define(host, MetricKind::Gauge, "weir_backlog_bytes"),
            delivery_failures: define_counter("weir_delivery_failures"),
            batches_rejected: define_counter("weir_batches_rejected"),
        }
    }

    pub fn count_record(&mut self, call: &Call, is_enforcing: bool) {
        let message_count = call.outcome.as_ref().map_or(1, |outcome| outcome.summarized.max(1));
        if let Some(request) = &call.request {
            self.calls.add(message_count);
            self.count_findings(request.judgement.as_ref());
        }
        if let Some(outcome) = &call.outcome {
            if matches!(outcome.ending(), Ending::Refused | Ending::Withheld) {
                self.refusals.add(message_count);
            }
            self.count_findings(outcome.judgement.as_ref());
            let trim = outcome.trim.as_ref().filter(|_| is_enforcing);
            self.bytes_saved.add(trim.map_or(0, |trim| trim.bytes_saved));
        }
    }

    fn count_findings(&mut self, judgement: Option<&Judgement>) {
        for finding in judgement.into_iter().flat_map(|judgement| &judgement.findings) {
            self.findings.add(finding.count);
        }
    }

    pub fn report(&mut self, host: &dyn Host) {
        let all = [
            &mut self.calls,
            &mut self.refusals,
            &mut self.findings,
            &mut self.bytes_saved,
            &mut self.backlog_bytes,
            &mut self.delivery_failures,
            &mut self.batches_rejected,
        ];
        all.into_iter().for_each(|metric| metric.report(host));
    }
}
