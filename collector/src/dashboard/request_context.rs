//! The context of one authorized request.

use std::sync::Arc;

use axum::{body::Bytes, http::request::Parts, response::Response};
use jiff::Timestamp;
use weir_audit::proto::CallId;

use super::{
    AppState,
    access::{Access, User},
    auth::{self, Audience, Authorization},
    http_error::HttpError,
};
use crate::store::Transaction;

pub type HttpResult<T = Response> = Result<T, HttpError>;

/// An authorized request. The router calls `authorize`, and lends the result to one handler on a
/// blocking thread.
pub struct RequestContext {
    pub state: Arc<AppState>,
    pub access: Access,
    pub user: Option<User>,
    pub may_read: bool,
    pub path: String,
    pub query: Parameters,
    pub body: Bytes,
    pub now: Timestamp,
}

impl RequestContext {
    /// Reads the access file for each request, so that a revocation applies immediately.
    pub fn authorize(
        state: &Arc<AppState>,
        request: &Parts,
        body: Bytes,
        audience: Audience,
    ) -> HttpResult<Self> {
        let access = Access::read(&state.settings.access)
            .map_err(|cause| HttpError::unavailable("The access file cannot be used.", &cause))?;
        let on_loopback = state.settings.listen.ip().is_loopback();
        let Authorization { user, may_read } =
            auth::authorize_request(request, &access, on_loopback, audience)?;
        let query = Parameters::parse(request.uri.query().unwrap_or("").as_bytes());
        let (state, path) = (state.clone(), request.uri.path().to_owned());
        Ok(Self { state, access, user, may_read, path, query, body, now: Timestamp::now() })
    }

    pub fn read<T>(
        &self,
        work: impl FnOnce(&mut Transaction) -> crate::Result<T>,
    ) -> HttpResult<T> {
        Ok(self.state.collector.store.read(work)?)
    }

    /// Parses the last path segment as a call id.
    pub fn parse_path_id(&self) -> HttpResult<CallId> {
        let text = self.path.rsplit('/').next().unwrap_or("");
        let expected = "16 hex digits, a dash and a number";
        text.parse().map_err(|_| HttpError::bad_parameter("id", text, expected))
    }
}

/// The parameters of a query string or a form. An empty value is treated as absent.
#[derive(Clone, Default)]
pub struct Parameters {
    pub pairs: Vec<(String, String)>,
    pub had_empty: bool,
}

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Self {
        let decoded = form_urlencoded::parse(encoded).into_owned();
        let (empty, pairs): (Vec<_>, _) = decoded.partition(|(_, value)| value.trim().is_empty());
        Self { pairs, had_empty: !empty.is_empty() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Rejects unknown and repeated names, which would otherwise widen a search unnoticed.
    pub fn check_names(&self, known: &[&str]) -> HttpResult<()> {
        for (index, (name, _)) in self.pairs.iter().enumerate() {
            if !known.contains(&name.as_str()) {
                let known = known.join(", ");
                return Err(HttpError::bad_request(format!("{name:?} is not one of {known}")));
            }
            if self.pairs[..index].iter().any(|(earlier, _)| earlier == name) {
                return Err(HttpError::bad_request(format!("`{name}` is given twice")));
            }
        }
        Ok(())
    }

    pub fn without(&self, name: &str) -> Self {
        let pairs = self.pairs.iter().filter(|(key, _)| key != name).cloned().collect();
        Self { pairs, had_empty: false }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut changed = self.without(name);
        changed.pairs.push((name.into(), value.to_string()));
        changed
    }

    pub fn to_url(&self, path: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        let query = query.extend_pairs(&self.pairs).finish();
        if query.is_empty() { path.into() } else { format!("{path}?{query}") }
    }
}
