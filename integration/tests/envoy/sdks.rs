//! The official SDKs and conformance suite behave the same with and without the filter.

use std::{
    collections::BTreeSet,
    fs,
    net::SocketAddr,
    sync::{LazyLock, Mutex},
};

use serde_json::{Value, json};

use crate::common::{process::Daemon, sdk::Sdk, *};

static SERVERS: LazyLock<[(Sdk, SocketAddr, Daemon); 4]> = LazyLock::new(|| {
    let started = Sdk::ALL.map(|sdk| (sdk, sdk.start_server()));
    started.map(|(sdk, mut server)| (sdk, server.wait_for_address("listening on"), server))
});

fn acquire_gateway(rules: &str) -> SharedGateway {
    static SLOT: Mutex<Option<Gateway>> = Mutex::new(None);
    let options = Options::new(rules).adjust(|config| {
        for (sdk, address, _) in &*SERVERS {
            add_route(config, &sdk.get_name(), |copy| set_server_port(copy, address.port()));
        }
    });
    SharedGateway::acquire(&SLOT, options)
}

/// Lists the URL of every server on each of its transports, directly or through a gateway.
fn list_server_urls(through: Option<&Gateway>) -> Vec<String> {
    let mut urls = Vec::new();
    for &(sdk, direct, _) in &*SERVERS {
        let address = through.map_or(direct, |gateway| gateway.get_envoy().address);
        urls.push(format!("http://{address}/{}/mcp", sdk.get_name()));
        if matches!(sdk, Sdk::Python(1) | Sdk::TypeScript(1)) {
            urls.push(format!("http://{address}/{}/sse", sdk.get_name()));
        }
    }
    urls
}

/// Returns the name and the parameter names of each tool in a `tools/list` result.
fn list_parameters(list: &Value) -> Vec<(&Value, Vec<&String>)> {
    let tools = list["tools"].as_array().unwrap().iter();
    tools
        .map(|tool| {
            let properties = tool["inputSchema"]["properties"].as_object().into_iter().flatten();
            let names = properties.map(|(name, _)| name).filter(|name| *name != "weir_intent");
            (&tool["name"], names.collect())
        })
        .collect()
}

#[test]
#[ignore = "needs scripts/tools.sh sdks"]
fn every_client_and_server_pair_has_the_same_results_with_the_filter() {
    let requests = [
        mcp::build_request("tools/list", json!({})),
        mcp::build_call("echo", json!({ "text": "naïve \"jo@example.com\"\n🙂" })),
        mcp::build_call("test_tool_with_progress", json!({})),
        mcp::build_call("test_input_required_result_elicitation", json!({})),
        mcp::build_call("test_error_handling", json!({})),
        mcp::build_request("resources/read", json!({ "uri": "test://static-text" })),
        mcp::build_request("prompts/get", json!({ "name": "test_simple_prompt" })),
    ];
    for client in Sdk::ALL {
        let gateway = acquire_gateway(DEFAULT_RULES);
        let filtered = list_server_urls(Some(&gateway));
        let results =
            client.run_client(&[list_server_urls(None), filtered.clone()].concat(), &requests);
        let (without, with) = results.split_at(filtered.len());
        for (url, (without, with)) in filtered.iter().zip(without.iter().zip(with)) {
            // The filter minimizes the schemas in the tool list, which is the first result.
            assert_eq!(list_parameters(&with[0]), list_parameters(&without[0]), "{url}");
            assert_eq!(with[1..], without[1..], "{client:?} to {url}");
            assert!(
                with.iter().all(|result| result.get("thrown").is_none()),
                "{client:?} to {url}: {with:?}"
            );
            assert!(with[3].to_string().contains("Ada"));
        }

        let count = |predicate: fn(&Call) -> bool| {
            gateway.list_calls().into_iter().filter(predicate).count()
        };
        // A POST with status 202 may complete after later calls.
        let per_session_predicates: [fn(&Call) -> bool; 3] = [
            |call| call.get_method() == "prompts/get",
            |call| call.get_target() == "echo" && call.has_finding("email"),
            |call| !call.request.replies.is_empty(),
        ];
        for predicate in per_session_predicates {
            wait_until("each session's records", || count(predicate) >= filtered.len());
        }
        assert_eq!(per_session_predicates.map(count), [filtered.len(); 3]);
        let is_modern = matches!(client, Sdk::Python(2) | Sdk::TypeScript(2));
        assert_eq!(
            count(|call| call.get_target() == "echo" && call.request.revision == 20260728),
            if is_modern { 2 } else { 0 }
        );

        let echoes: BTreeSet<_> = gateway
            .list_calls()
            .into_iter()
            .filter(|call| call.get_target() == "echo")
            .map(|call| call.id)
            .collect();
        for event in gateway
            .list_events()
            .iter()
            .filter(|event| echoes.contains(event["id"].as_str().unwrap()))
        {
            assert_eq!(event["status"], "ok", "{event}");
            assert_eq!(event["request"]["caller"]["declared_client"], client.get_name(), "{event}");
        }
    }
}

#[test]
#[ignore = "needs scripts/tools.sh sdks"]
fn every_client_handles_refusals_and_redaction() {
    let gateway = acquire_gateway(
        "version: 1\nscan: [{ in: results, kinds: [card], action: redact }, { in: results, kinds: [email], action: block }]\n\
         policy: { rules: [{ id: no, action: deny, tools: [test_*] }, { id: nor, action: deny, prompts: ['*'] }] }\n",
    );
    let requests = [
        mcp::build_call("test_error_handling", json!({})),
        mcp::build_request("prompts/get", json!({ "name": "test_simple_prompt" })),
        mcp::build_call("echo", json!({ "text": "jo@example.com" })),
        mcp::build_call(
            "echo",
            json!({ "text": format!("paid with {CARD}"), "weir_intent": null }),
        ),
    ];
    // The 2024 transport can report a refused POST only as an HTTP error.
    let urls: Vec<_> =
        list_server_urls(Some(&gateway)).into_iter().filter(|url| url.ends_with("/mcp")).collect();
    for client in Sdk::ALL {
        for results in client.run_client(&urls, &requests) {
            let text = |step: usize| results[step].to_string();
            assert!(
                results[0]["isError"] == true && text(0).contains("mcp-weir refused"),
                "{results:?}"
            );
            assert!(
                results[1]["thrown"].is_string() && text(1).contains("mcp-weir refused"),
                "{results:?}"
            );
            assert!(
                results[2]["isError"] == true && text(2).contains("mcp-weir withheld"),
                "{results:?}"
            );
            assert!(text(3).contains("paid with") && !text(3).contains(CARD), "{results:?}");
        }
    }
}

/// Runs the conformance suite, and returns the scenario and id of each check that passed.
fn list_passed_checks(
    address: SocketAddr,
    revision: &str,
    node_options: &[&str],
) -> BTreeSet<String> {
    let output_directory = tempfile::tempdir().unwrap();
    let url = format!("http://{address}/typescript-2/mcp");
    let mut suite = sdk::create_node_command(node_options);
    suite.args(["node_modules/.bin/conformance", "server", "--url", &url]);
    Daemon::start(suite.args(["--requirements", revision, "-o"]).arg(output_directory.path()))
        .wait();

    let mut passed = BTreeSet::new();
    for scenario in fs::read_dir(output_directory.path()).unwrap().map(Result::unwrap) {
        let name = scenario.file_name().into_string().unwrap();
        let name = &name[..name.len() - "-2026-01-01T00-00-00-000Z".len()];
        let checks: Vec<Value> =
            serde_json::from_slice(&fs::read(scenario.path().join("checks.json")).unwrap())
                .unwrap();
        let successes = checks.iter().filter(|check| check["status"] == "SUCCESS");
        passed.extend(successes.map(|check| format!("{name} {} {}", check["id"], check["name"])));
    }
    passed
}

#[test]
#[ignore = "needs scripts/tools.sh sdks"]
fn every_conformance_check_that_passes_directly_passes_through_the_filter() {
    let gateway = acquire_gateway(DEFAULT_RULES);
    let server = SERVERS.iter().find(|(sdk, ..)| *sdk == Sdk::TypeScript(2)).unwrap().1;
    for (revision, at_least) in [("2025-11-25", 60), ("2026-07-28", 120)] {
        let direct = list_passed_checks(server, revision, &[]);
        let filtered = list_passed_checks(
            gateway.get_envoy().address,
            revision,
            &["--import=./extend-timeouts.mjs"],
        );
        println!("{revision}: {} checks pass directly, {} filtered", direct.len(), filtered.len());
        assert!(direct.len() >= at_least, "only {} checks pass directly", direct.len());
        assert_eq!(direct.difference(&filtered).collect::<Vec<_>>(), [""; 0], "{revision}");
    }
}
