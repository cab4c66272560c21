//! Summary records, each of which counts similar messages that exceeded a record rate limit.

use weir_audit::proto::{Finding, Judgement, Outcome, Request, Shape};

/// Above this many summaries, further messages are grouped without their caller and method.
const MAX_DETAILED_SUMMARIES: usize = 64;

/// The summaries that have not been written yet.
#[derive(Default)]
pub(super) struct Summaries(Vec<Summary>);

struct Summary {
    /// The fields that all counted messages have in common.
    key: (Request, Outcome),
    findings: Vec<Finding>,
    count: u64,
    bytes: u64,
}

impl Summaries {
    pub fn add(&mut self, mut request: Request, mut outcome: Outcome) {
        let judgements = [request.judgement.take(), outcome.judgement.take()];
        let mut judgement = Judgement::default();
        let mut findings = Vec::new();
        for mut part in judgements.into_iter().flatten() {
            findings.append(&mut part.findings);
            if judgement.refusal == 0 {
                judgement = part;
            }
        }
        let outcome = Outcome {
            ending: outcome.ending,
            http_status: outcome.http_status,
            ..Outcome::default()
        };
        let Request { sender, shape, server, rules_hash, digest_key_id, bytes, .. } = request;
        let judgement = Some(judgement);
        let coarse = Request {
            sender,
            shape,
            server,
            rules_hash,
            digest_key_id,
            judgement,
            ..Request::default()
        };
        let Request { method, target, caller, session, revision, .. } = request;
        let mut key =
            (Request { method, target, caller, session, revision, ..coarse.clone() }, outcome);

        let find_index = |key: &_| self.0.iter().position(|summary| summary.key == *key);
        let mut index = find_index(&key);
        if index.is_none() && self.0.len() >= MAX_DETAILED_SUMMARIES {
            key.0 = coarse;
            index = find_index(&key);
        }
        let summary = match index.and_then(|index| self.0.get_mut(index)) {
            Some(summary) => summary,
            None => self.0.push_mut(Summary { key, findings: Vec::new(), count: 0, bytes: 0 }),
        };
        summary.count += 1;
        summary.bytes += bytes;
        findings.into_iter().for_each(|finding| merge_finding(&mut summary.findings, finding));
    }

    pub fn take_records(&mut self) -> Vec<(Request, Outcome)> {
        let build_record = |Summary { key: (mut request, mut outcome), findings, count, bytes }| {
            request.judgement.get_or_insert_default().findings = findings;
            (request.bytes, outcome.summarized) = (bytes, count);
            if request.shape() == Shape::Notification {
                outcome.notifications = u32::try_from(count).unwrap_or(u32::MAX);
            }
            (request, outcome)
        };
        self.0.drain(..).map(build_record).collect()
    }
}

/// Adds `finding` to the entry with the same detector and action, or appends it.
pub fn merge_finding(findings: &mut Vec<Finding>, finding: Finding) {
    let is_same =
        |known: &&mut Finding| known.detector == finding.detector && known.action == finding.action;
    match findings.iter_mut().find(is_same) {
        Some(known) => known.count = known.count.saturating_add(finding.count),
        None => findings.push(finding),
    }
}
