//! End-to-end test: a call through a real Envoy is queried, exported and verified.

use std::fs;

use serde_json::json;
use weir_integration::{Gateway, create_weir_command, mcp, poll_until};

#[test]
fn a_real_call_is_found_by_its_arguments_and_verifies() {
    let mut gateway = Gateway::start("version: 1");
    gateway.server.set_result(mcp::build_text_result("done"));
    let arguments = json!({ "key": "PROJ-12" });
    assert_eq!(
        gateway.create_client().call("get_issue", arguments.clone()).get_result_text(),
        "done"
    );

    let file = gateway.get_temp_directory().join("input");
    fs::write(&file, arguments.to_string()).unwrap();
    let mut command = create_weir_command();
    command
        .args(["fingerprint", "--data"])
        .arg(gateway.get_data_directory())
        .stdin(fs::File::open(&file).unwrap());
    let fingerprint = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let call: serde_json::Value = poll_until("the call's end", || {
        let found =
            gateway.run_weir(&["events", "--json", "--status=ok", "--fingerprint", &fingerprint]);
        serde_json::from_slice(&found.stdout).ok()
    });
    assert_eq!(call["tool"], "get_issue");

    gateway.stop_collector();
    fs::write(&file, gateway.run_weir(&["export"]).stdout).unwrap();
    for arguments in [&["verify"][..], &["verify", "--file", file.to_str().unwrap()]] {
        let report = String::from_utf8(gateway.run_weir(arguments).stdout).unwrap();
        assert!(report.starts_with("intact") && report.contains(" 0 records newer"), "{report}");
    }
}
