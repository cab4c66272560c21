//! A page of search results, and one call with the locations of its records.

use jiff::Timestamp;
use serde::Serialize;

use super::health::load_latest_checkpoint;
use crate::{
    Result,
    dashboard::{
        http_error::HttpError,
        request_context::{HttpResult, Parameters, RequestContext},
    },
    model::{
        filter::{Filter, NameField},
        view::{CallView, RecordView},
    },
    query::{self, SearchResults},
    store::{Transaction, batches},
    time,
};

const DEFAULT_LIMIT: u64 = 50;
const MAX_LIMIT: u64 = 200;
const PAGING_PARAMETERS: [&str; 2] = ["before", "limit"];

/// Parses the filter in the query string, which may also contain `other_names`.
pub fn parse_filter(context: &RequestContext, other_names: &[&str]) -> HttpResult<Filter> {
    context.query.check_names(&[&Filter::NAMES, other_names].concat())?;
    let mut filter = Filter::default();
    for (name, value) in &context.query.pairs {
        if !other_names.contains(&name.as_str()) {
            filter.set(name, value)?;
        }
    }
    let built_in_names = &context.state.settings.built_in_findings;
    if filter.names.contains_key(&NameField::Finding)
        && let Some(names) =
            context.read(|transaction| query::list_known_findings(transaction, built_in_names))?
    {
        filter.check_findings(&names)?;
    }
    Ok(filter)
}

fn parse_number(query: &Parameters, name: &str, maximum: u64) -> HttpResult<Option<u64>> {
    let parse = |text: &str| {
        let number = text.parse().ok().filter(|number| (1..=maximum).contains(number));
        number.ok_or_else(|| HttpError::bad_parameter(name, text, &format!("1 to {maximum}")))
    };
    query.get(name).map(parse).transpose()
}

pub fn search_calls(context: &RequestContext) -> HttpResult<SearchResults> {
    let filter = parse_filter(context, &PAGING_PARAMETERS)?;
    let before = parse_number(&context.query, "before", i64::MAX as u64)?.unwrap_or(u64::MAX);
    let limit = parse_number(&context.query, "limit", MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT);
    context.read(|transaction| query::search_calls(transaction, &filter, before, limit as usize))
}

/// The values that the filter form suggests.
#[derive(Default, Serialize)]
pub struct FilterValues {
    pub findings: Vec<String>,
    pub rules: Vec<String>,
}

impl FilterValues {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let built_in_names = &context.state.settings.built_in_findings;
        context.read(|transaction| {
            let findings = query::list_known_findings(transaction, built_in_names)?;
            let rules = query::list_recorded_names(transaction, NameField::Rule)?;
            Ok(Self {
                findings: findings.map_or_else(|| built_in_names.clone(), Vec::from_iter),
                rules: rules.into_iter().flatten().collect(),
            })
        })
    }
}

/// The location of one record in its hash chain.
#[derive(Serialize)]
pub struct ChainLink {
    pub position: u64,
    pub chain: String,
    pub number: u64,
    pub previous: String,
    pub hash: String,
    pub key_id: String,
    #[serde(with = "time::rfc3339")]
    pub received: Timestamp,
    pub fork: bool,
    pub checkpointed: bool,
}

impl ChainLink {
    fn load(transaction: &mut Transaction, position: u64, checkpointed: bool) -> Result<Self> {
        let missing = || batches::missing_record_error(position);
        let stored = batches::find_batch_containing(transaction, position)?.ok_or_else(missing)?;
        let views = RecordView::from_batch(&stored)?;
        let index = views.iter().position(|view| view.position == position).ok_or_else(missing)?;
        let RecordView { head, batch, .. } = &views[index];
        let previous = views[..index].last().map(|view| hex::encode(view.head.hash));
        Ok(Self {
            position,
            chain: hex::encode(head.chain),
            number: head.number,
            previous: previous.unwrap_or_else(|| batch.previous.clone()),
            hash: hex::encode(head.hash),
            key_id: batch.key_id.clone(),
            received: time::from_micros(batch.received_micros),
            fork: batch.fork,
            checkpointed,
        })
    }
}

#[derive(Serialize)]
pub struct CallDetail {
    pub call: CallView,
    pub links: Vec<ChainLink>,
}

impl CallDetail {
    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let id = context.parse_path_id()?;
        let detail = context.read(|transaction| {
            let calls = query::find_calls_by_ids(transaction, &Filter::default(), &[id])?;
            let Some(call) = calls.into_iter().next() else { return Ok(None) };
            let checkpoint = load_latest_checkpoint(transaction, &context.state.collector)?;
            let covered_count = checkpoint.map_or(0, |checkpoint| checkpoint.records);
            let positions = call.records.iter().map(|location| location.position);
            let links = positions
                .map(|position| ChainLink::load(transaction, position, position <= covered_count));
            Ok(Some(Self { links: links.collect::<Result<_>>()?, call }))
        })?;
        detail.ok_or_else(|| HttpError::not_found(format!("The trail has no call {id}.")))
    }
}
