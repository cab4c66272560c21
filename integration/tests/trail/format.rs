//! Tests that the code matches `docs/trail-format.md` and `record.proto`.

use serde_json::json;
use weir_audit::{chain::Head, keys::SigningKey, proto::*};
use weir_collector::{
    model::view::AsJson,
    proof::{Checkpoint, Entry, ManifestBuilder, Placement, PruneStatement, Tree},
    time,
};

const PAGE: &str = include_str!("../../../docs/trail-format.md");
const PROTO: &str = include_str!("../../../audit/proto/weir/v1/record.proto");

fn get_test_vector(name: &str) -> &'static str {
    PAGE.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix("  ")).unwrap().trim()
}

#[test]
fn documented_test_vectors_match() {
    let bytes = |name| hex::decode(get_test_vector(name)).unwrap();
    let [gateway, collector] = ["gateway seed", "collector seed"]
        .map(|seed| SigningKey::parse(get_test_vector(seed)).unwrap());
    assert_eq!(gateway.get_public_key().to_string(), get_test_vector("gateway public key"));
    assert_eq!(gateway.get_id().to_string(), get_test_vector("gateway key id"));
    assert_eq!(collector.get_public_key().to_string(), get_test_vector("collector public key"));

    let mut head = Head::before_first_record(bytes("chain").try_into().unwrap());
    assert_eq!(head.append_record(&bytes("record 1")).hash[..], bytes("hash 1"));
    let batch = head.sign_batch(vec![bytes("record 1"), bytes("record 2")], &gateway);
    assert_eq!((head.hash.to_vec(), batch.signature), (bytes("hash 2"), bytes("signature")));

    let mut builder = ManifestBuilder::default();
    builder.add_entry(&Entry {
        position: 1,
        received: 3,
        first: 1,
        head,
        key: gateway.get_id(),
        placement: Placement::default(),
    });
    let mut tree = Tree::default();
    let trees = [(builder, 4), (ManifestBuilder::default(), 5), (ManifestBuilder::default(), 6)]
        .map(|(builder, time)| {
            let manifest = builder.into_manifest(time, 2).to_json();
            assert!(PAGE.lines().any(|line| line == manifest), "{manifest}");
            tree.push(manifest.as_bytes());
            tree.clone()
        });
    let [first, _, last] = trees;
    let origin = "mcp-weir/example".to_owned();
    let checkpoint = Checkpoint {
        origin: origin.clone(),
        tree: last.compute_head(),
        records: 2,
        settled: first.compute_head(),
    };
    let prune = PruneStatement {
        origin,
        time: time::from_micros(7),
        stored_by: time::from_micros(4),
        records: 2,
        tree: first,
    };
    for note in [checkpoint.sign(&collector), prune.sign(&collector)] {
        assert!(PAGE.contains(&format!("```\n{note}```")), "{note}");
    }
}

/// A field that is added to the record must be added to `collector/src/model/view/readable.rs`.
#[test]
fn every_record_field_is_serialized() {
    macro_rules! shown {
        ($($message:ident),*) => { json!({ $(stringify!($message): AsJson(&$message::default())),* }) };
    }
    let shown = shown!(
        Status, Call, Request, Caller, Judgement, Finding, Outcome, Trim, Approval, Check,
        FlagQuery, FlagUpdate, Limit
    );
    for message in PROTO.split("\nmessage ").skip(1) {
        let (name, body) = message.split_once("\n}").unwrap().0.split_once(" {").unwrap();
        if ["Name", "Digest", "CallId", "Id128", "Record"].contains(&name) {
            continue;
        }
        let declarations = body.lines().filter(|line| !line.trim().starts_with("//"));
        for field in declarations.filter_map(|line| line.split_once(" = ")?.0.rsplit(' ').next()) {
            assert!(shown[name].get(field).is_some(), "{name}.{field} is not shown");
        }
    }
}
