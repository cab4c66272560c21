//! Tests the permits in the collector's acknowledgements, across replicas and retransmitted batches.

use serde_json::json;
use weir_audit::proto::{PermitState::*, *};
use weir_collector::{Store, store::totals::DAY, time};
use weir_integration::{
    installation::{self, Installation},
    postgres::Postgres,
    traffic::{Chain, build_call_record, build_name},
    wait_until,
};

use crate::{
    fixtures,
    harness::{Replica, assert_response, generate_token},
};

#[test]
fn grants_each_approval_once_on_sqlite() {
    assert_each_approval_is_granted_once(&Installation::new(None));
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn grants_each_approval_once_on_postgres() {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    assert_each_approval_is_granted_once(&Installation::new(Some(server.create_schema())));
}

fn assert_each_approval_is_granted_once(installation: &Installation) {
    let lead = generate_token(installation.create_command("keygen"), &["--approver", "lead"]);
    let [first, second] = [(); 2].map(|()| Replica::start(installation));
    let web = second.web.bearer(&lead);
    let mut chain = Chain::new(1, installation.read_key("signing"));
    let call =
        fixtures::with_approval_rule(fixtures::build_request("caller", "billing", "refund", "{}"));
    let start = |chain: &mut Chain, call: &Request| {
        let id = chain.next_id();
        chain.sign_records(&[build_call_record(time::now(), id, Some(call.clone()), None)])
    };
    let ask = |chain: &mut Chain| first.send(&start(chain, &call)).permits[0];
    let approve_body = || json!({ "approved": true });

    let opening = start(&mut chain, &call);
    let opened = first.send(&opening).permits[0];
    let id = opened.request.unwrap();
    assert_response(
        &web.decide(id, json!({ "approved": true, "valid_for": "2d" })),
        400,
        "valid_for",
    );
    assert_response(&web.decide(id, approve_body()), 200, "approved");
    assert_response(&web.decide(id, approve_body()), 409, "approved already");
    assert_eq!(second.send(&opening).permits, [opened], "a repeat does not use the approval");
    let mut other_subjects = [call.clone(), call.clone()];
    other_subjects[0].server = build_name("another");
    other_subjects[1].caller.as_mut().unwrap().workspace = build_name("another");
    for call in &other_subjects {
        assert_eq!(first.send(&start(&mut chain, call)).permits[0].state(), Pending);
    }

    let retry = start(&mut chain, &call);
    let granted = first.send(&retry).permits[0];
    assert_eq!((granted.state(), granted.request), (Granted, Some(id)));
    assert_eq!(second.send(&retry).permits, [granted]);

    let end = |permit: Permit, ending: Ending| {
        let outcome = Outcome { ending: ending.into(), approval: Some(id), ..Outcome::default() };
        build_call_record(time::now(), permit.call.unwrap(), None, Some(outcome))
    };
    let state = || web.get_json(&format!("approvals/{id}"))["state"].clone();
    first.store(
        &mut chain,
        &[Record { workload: build_name("another"), ..end(granted, Ending::Refused) }],
    );
    assert_eq!(state(), "used", "only its own gateway can say that a call never ran");
    let restoring_batch = chain.sign_records(&[end(granted, Ending::Refused)]);
    first.send(&restoring_batch);
    let granted = ask(&mut chain);
    assert_eq!(granted.state(), Granted);
    second.send(&restoring_batch);
    first.store(&mut chain, &[end(granted, Ending::Abandoned)]);
    assert_eq!(state(), "used", "a call that had its permit may have run");

    let id = ask(&mut chain).request.unwrap();
    assert_response(
        &web.decide(id, json!({ "approved": true, "valid_for": "1ms" })),
        200,
        "approved",
    );
    wait_until("the expiry", || web.get_json(&format!("approvals/{id}"))["state"] == "expired");
    let renewed = ask(&mut chain);
    assert_eq!((renewed.state(), renewed.request), (Pending, renewed.call));

    assert_response(&web.decide(renewed.call.unwrap(), approve_body()), 200, "approved");
    assert_response(
        &web.decide(renewed.call.unwrap(), json!({ "approved": false })),
        200,
        "denied",
    );
    assert_eq!(ask(&mut chain).state(), Denied);
    let store = Store::open(installation.get_database()).unwrap();
    let forge_approval =
        "UPDATE approvals SET state = 'approved', seal = (SELECT seal FROM approvals
        WHERE state = 'used') WHERE state = 'pending'";
    let queue = web.get_json("approvals");
    assert_eq!(
        (&queue["pending_count"], queue["decided"].as_array().unwrap().len()),
        (&json!(2), 3)
    );

    store.write(|transaction| transaction.execute(forge_approval, &[])).unwrap();
    assert_eq!(first.send(&start(&mut chain, &other_subjects[0])).permits[0].state(), Denied);

    [first.daemon, second.daemon].into_iter().for_each(installation::stop_collector);
    assert!(installation.create_command("verify").output().unwrap().status.success());
    let remaining = store.write(|transaction| {
        weir_collector::approvals::delete_expired(transaction, time::now() + 2 * DAY)?;
        transaction.query_all(
            "SELECT id FROM approvals UNION SELECT call FROM permits",
            &[],
            |_| Ok(()),
        )
    });
    assert_eq!(remaining.unwrap(), []);
}
