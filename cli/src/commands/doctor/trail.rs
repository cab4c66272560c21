//! Reads recent calls and heartbeats from a database or from a collector's dashboard API.

use std::env;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use ureq::http::{Request, Response};
use weir_collector::{
    Store,
    model::filter::Filter,
    query::{self, Page},
};

use super::{cluster::is_ready, release::Release};
use crate::{commands::arguments::StoreArgs, support::http};

/// The port of the dashboard in the chart's collector pod.
const DASHBOARD_PORT: u16 = 7412;
/// The largest page of the dashboard API.
const CALL_COUNT: u32 = 200;

pub enum TrailReader<'a> {
    Store(Box<Store>),
    /// The URL of a dashboard, without a trailing slash.
    Dashboard(String),
    /// The dashboard of the release's collector, through the API server's port forwarding.
    Collector(&'a Release<'a>),
}

impl TrailReader<'_> {
    pub fn open_store(args: &StoreArgs) -> Result<Self> {
        let open = || anyhow::Ok(Store::open(args.resolve_database()?)?);
        let store = open().context("give the collector's --data, --database or --dashboard")?;
        Ok(Self::Store(Box::new(store)))
    }

    pub fn from_dashboard_url(url: &str) -> Self {
        Self::Dashboard(url.trim_end_matches('/').into())
    }

    /// Returns the newest calls of `method` in the last hour, as `weir events --json` prints them.
    pub fn list_recent_calls(&self, method: &str) -> Result<Value> {
        let Self::Store(store) = self else {
            let path = format!("calls?method={method}&since=1h&limit={CALL_COUNT}");
            return Ok(self.fetch_json(&path)?["calls"].take());
        };
        let mut filter = Filter::default();
        filter.set("method", method)?;
        filter.set("since", "1h")?;
        let page = Page::Before(u64::MAX);
        let calls =
            store.read(|transaction| query::list_calls(transaction, &filter, page, CALL_COUNT))?;
        Ok(serde_json::to_value(calls)?)
    }

    /// Returns the response of the dashboard API at `/api/v1/{path}`.
    pub fn fetch_json(&self, path: &str) -> Result<Value> {
        let mut request = Request::builder();
        if let Ok(token) = env::var("WEIR_TOKEN") {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let response = match self {
            Self::Store(_) => bail!("this check requires --dashboard"),
            Self::Dashboard(url) => {
                let request = request.uri(format!("{url}/api/v1/{path}")).body(())?;
                let response = http::build_agent(url).run(request);
                let (parts, mut body) =
                    response.with_context(|| format!("cannot reach {url}"))?.into_parts();
                Response::from_parts(parts, body.read_to_string()?)
            }
            Self::Collector(release) => {
                let pod = release.list_collector_pods()?.into_iter().find(is_ready);
                let pod =
                    pod.context("no collector pod is ready; for a remote one, give --dashboard")?;
                let request = request.uri(format!("/api/v1/{path}")).body(String::new())?;
                (release.cluster.forward_request(&pod, DASHBOARD_PORT, request))
                    .context("cannot forward a port to the collector; give --dashboard instead")?
            }
        };
        match response.status().as_u16() {
            200 => serde_json::from_str(response.body())
                .context("the dashboard's response is not JSON"),
            401 | 403 => bail!("the dashboard denied access; set WEIR_TOKEN to a reader's token"),
            status => bail!("the dashboard responded with status {status}"),
        }
    }
}
