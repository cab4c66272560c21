//! Fails when a field that could hold text or bytes is added to the record without a reason.

use std::collections::BTreeSet;

use protox::prost_reflect::{DescriptorPool, Kind, MessageDescriptor};

const CONFIGURED: &str = "from the operator's configuration or this program";
const VERIFIED: &str = "an identity that Envoy or the collector verified";
const CHECKED: &str = "a peer's name, digested unless it passes the checks of `Name::from_peer`";
const KEYED: &str = "a keyed digest";
const RULES: &str = "a hash of the operator's rule file";

const SAFE_FIELDS: &[(&str, &str)] = &[
    ("Name.text", "private; each constructor of `Name` states why it is safe"),
    ("Digest.value", "private; only ever the output of a hash"),
    ("Record.workload", CONFIGURED),
    ("Status.node", CONFIGURED),
    ("Status.version", CONFIGURED),
    ("Status.rules_hash", RULES),
    ("Status.rejected_rules_hash", RULES),
    ("Request.method", CHECKED),
    ("Request.target", CHECKED),
    ("Request.resource", KEYED),
    ("Request.server", CONFIGURED),
    ("Request.fingerprint", KEYED),
    ("Request.rules_hash", RULES),
    ("Request.session", KEYED),
    ("Request.link", KEYED),
    ("Request.task", KEYED),
    ("Caller.workspace", VERIFIED),
    ("Caller.user", VERIFIED),
    ("Caller.peer", VERIFIED),
    ("Caller.api_key", KEYED),
    ("Caller.declared_client", CHECKED),
    ("Caller.declared_version", CHECKED),
    ("Check.rule", CONFIGURED),
    ("Judgement.rule", CONFIGURED),
    ("Judgement.observing_rule", CONFIGURED),
    ("Finding.kind", CONFIGURED),
    ("Finding.detector", CONFIGURED),
    ("Outcome.session", KEYED),
    ("Outcome.task", KEYED),
    ("Outcome.changed_tools", CHECKED),
    ("Outcome.rules_hash", RULES),
    ("Trim.objects", CONFIGURED),
    ("Trim.groups_cut", CONFIGURED),
    ("Trim.groups_asked", CONFIGURED),
    ("Trim.patterns_cut", CONFIGURED),
    ("Approval.approver", VERIFIED),
];

fn collect_text_fields(message: &MessageDescriptor, field_names: &mut BTreeSet<String>) {
    for field in message.fields() {
        let is_text_field = match field.kind() {
            Kind::String | Kind::Bytes => true,
            Kind::Message(inner) => {
                collect_text_fields(&inner, field_names);
                ["Name", "Digest"].contains(&inner.name())
            }
            _ => false,
        };
        field_names.extend(is_text_field.then(|| format!("{}.{}", message.name(), field.name())));
    }
}

#[test]
fn every_text_or_bytes_field_of_the_record_is_listed_with_its_reason() {
    let files = protox::compile(["weir/v1/record.proto"], ["proto"]).unwrap();
    let pool = DescriptorPool::from_file_descriptor_set(files).unwrap();
    let mut field_names = BTreeSet::new();
    collect_text_fields(&pool.get_message_by_name("weir.v1.Record").unwrap(), &mut field_names);
    assert_eq!(field_names, SAFE_FIELDS.iter().map(|(field, _)| field.to_string()).collect());
}
