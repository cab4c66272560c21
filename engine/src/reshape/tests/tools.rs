//! The tools that are reshaped, and their definitions in `tools/list`.

use super::samples::build_samples;
use super::*;

fn advertise(reshaper: &Reshaper, tool: &Json) -> Json {
    serde_json::from_slice(&reshaper.dry_advertise(tool.to_string().as_bytes()).unwrap()).unwrap()
}

fn build_tool(name: &str) -> Json {
    json!({ "name": name, "inputSchema": { "type": "object" } })
}

fn get_argument(reshaper: &Reshaper, tool: &Json) -> Json {
    advertise(reshaper, tool)["inputSchema"]["properties"]["weir_intent"].clone()
}

#[test]
fn the_argument_is_a_required_array_of_the_tools_groups() {
    let reshaper = compile(PROJECT_ISSUE);
    let advertised = advertise(&reshaper, &build_tool("get_project_issue"));
    let names = ["comments", "custom", "history", "ids", "links", "permissions", "all"];
    let description = "Parts to add, only if needed. [] gives key, title, status, assignee, due_date, priority, description.";
    let argument = json!({ "type": "array", "items": { "type": "string", "enum": names }, "description": description });
    let expected = json!({ "type": "object", "properties": { "weir_intent": argument }, "required": ["weir_intent"] });
    assert_eq!(advertised["inputSchema"], expected);
    assert_eq!(advertise(&reshaper, &advertised), advertised);
    assert_eq!(
        advertise(&compile("advertise: false"), &build_tool("jira_search")),
        build_tool("jira_search")
    );

    let has_group = |tool, group: &str| {
        get_argument(&reshaper, &build_tool(tool))["items"]["enum"]
            .as_array()
            .unwrap()
            .contains(&json!(group))
    };
    assert!(has_group("get_commit", "signature") && !has_group("get_commit", "reactions"));
    assert!(
        has_group("github-commit-list", "signature") && !has_group("list_invoices", "signature")
    );
}

#[test]
fn only_tools_that_read_their_own_json_are_advertised_and_reshaped() {
    let reshaper = compile("packs_off: [slack]");
    let text = format!("{:#}", json!({ "id": 1, "etag": "abc", "self": "https://example.com/1" }));
    let read = "list_invoices pods_list resources_get get-orders getWorkflowRun list_log_entries list_files \
        commit_list retrieve_payment_intent list_checkout_sessions";
    let excluded = "ReadJSONFile getS3Object list_push query_execute readfile python_repl \
        read_text_file s3_get_object get_file_contents run_command execute_query fetch get_logs \
        create_list mark_read get_or_create_user find_and_merge merge_branch transition_issue deploy \
        transfer_funds kubectl_get slack_get_users";
    for (tools, expected) in [(read, true), (excluded, false)] {
        for tool in tools.split_whitespace() {
            assert_eq!(get_argument(&reshaper, &build_tool(tool)).is_object(), expected, "{tool}");
            let delivered = Call::new(&reshaper, tool, json!([])).run_with_text(&text);
            assert_eq!(
                delivered.get_text(0),
                if expected { r#"{"id":1}"# } else { &text },
                "{tool}"
            );
            assert_eq!(Call::new(&reshaper, tool, "").run_with_text(&text).get_text(0), text);
        }
    }
    for arguments in [
        json!({ "filePath": "a.json" }),
        json!({ "query": " DELETE FROM t RETURNING *" }),
        json!({ "sql": "-- x\nDELETE FROM t RETURNING *" }),
        json!({ "sql": "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d" }),
    ] {
        let call = Call { arguments, ..Call::new(&reshaper, "read_data", json!([])) };
        assert_eq!(call.run_with_text(&text).get_text(0), text);
    }
    assert!(get_argument(&reshaper, &build_tool("salesforce_query_records")).is_null());
}

#[test]
fn the_read_only_hint_decides_where_the_name_does_not() {
    let reshaper = compile("{}");
    for (name, hint, expected) in [
        ("whoami", true, true),
        ("whoami", false, false),
        ("get_token", false, false),
        ("read_file", true, false),
    ] {
        let mut tool = build_tool(name);
        tool["annotations"] = json!({ "readOnlyHint": hint });
        assert_eq!(get_argument(&reshaper, &tool).is_object(), expected, "{name}");
    }
    // The call does not prove that the tool only reads, so no notice invites a second call.
    let sample = build_samples().remove(0);
    let delivered = Call::new(&reshaper, "my_tickets", json!([])).run_with_text(&sample.body);
    assert!(
        delivered.parse_body().pointer(sample.on_demand).is_some()
            && delivered.get_text(1).is_empty()
    );
}

#[test]
fn a_known_object_gets_its_pack_under_an_unknown_read_tool() {
    let reshaper = compile("compact: never");
    for sample in
        build_samples().iter().filter(|it| !matches!(it.tool, "jira_get_issue" | "list_rows"))
    {
        let run = |tool| Call::new(&reshaper, tool, json!([])).run_with_text(&sample.body);
        assert_eq!(
            run("fetch_thing").record.objects,
            run(sample.tool).record.objects,
            "{}",
            sample.tool
        );
    }
}

#[test]
fn an_unknown_object_loses_only_unmistakable_noise() {
    let reshaper = compile("compact: never");
    let data = json!({ "self": true, "avatar": "Aang", "url": "https://api.example.com/hook", "history": [1] });
    let mut row = json!({ "etag": "1", "avatar_url": "https://example.com/a", "data": data,
        "_links": { "self": { "href": "/1" }, "next": { "href": "/2" } } });
    let run = |intent: Json, row: &Json| {
        Call::new(&reshaper, "list_hooks", intent).run_with_text(json!([row])).parse_body()
    };
    assert_eq!(
        run(json!([]), &row),
        json!([{ "data": data, "_links": { "next": { "href": "/2" } } }])
    );
    row["_links"].take();
    assert_eq!(run(json!(["avatars"]), &row), json!([row]));
}

#[test]
fn keywords_that_say_nothing_are_removed_from_every_tool() {
    let data = json!({ "title": "title", "$schema": "x" });
    let build_schema = |is_verbose: bool| {
        let mut schema = json!({ "type": "object",
            "properties": { "doc_id": { "type": "string" }, "title": { "title": "Heading", "default": data },
                "owner": { "$ref": "#/$defs/User" } },
            "$defs": { "User": { "properties": { "team": { "$ref": "#/$defs/Team" } } }, "Team": {} } });
        if is_verbose {
            schema["title"] = "create_docArguments".into();
            schema["properties"]["doc_id"]["title"] = "Doc Id".into();
            schema["$defs"]["Team"]["title"] = "Team".into();
            schema["$defs"]["Unused"] = json!({ "items": { "$ref": "#/$defs/Unused" } });
        }
        json!({ "name": "create_doc", "inputSchema": schema, "outputSchema": schema })
    };
    let reshaper = compile("{}");
    assert_eq!(advertise(&reshaper, &build_schema(true)), build_schema(false));
    for (keywords, keeps_dialect) in [
        (json!({ "items": {} }), false),
        (json!({ "items": [{}] }), true),
        (json!({ "$ref": "#" }), true),
    ] {
        let schema = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "properties": { "a": keywords } });
        let advertised =
            advertise(&reshaper, &json!({ "name": "create_doc", "inputSchema": schema }));
        assert_eq!(advertised["inputSchema"].get("$schema").is_some(), keeps_dialect, "{keywords}");
    }
    let emptied =
        json!({ "name": "list_docs", "inputSchema": { "$schema": "x", "$defs": { "a": {} } } });
    assert_eq!(advertise(&reshaper, &emptied)["inputSchema"].as_object().unwrap().len(), 2);
}

fn is_valid(schema: &Json, value: &Json) -> bool {
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:test", schema.clone()).unwrap();
    let root = compiler.compile("urn:test", &mut schemas).unwrap();
    schemas.validate(value, root).is_ok()
}

#[test]
fn the_relaxed_schema_accepts_what_an_array_intent_delivers() {
    let (reshaper, issue) = (compile(PROJECT_ISSUE), build_project_issue());
    let keys: Vec<_> = issue.as_object().unwrap().keys().collect();
    let properties: Json = keys.iter().map(|&key| (key, json!({}))).collect();
    let closed =
        json!({ "properties": properties, "required": keys, "additionalProperties": false });
    let result = json!({ "content": [], "structuredContent": issue });
    let run = |intent| {
        Call::new(&reshaper, "get_project_issue", intent).run_with_result(&result).result["structuredContent"].take()
    };
    let trimmed = run(json!([]));
    assert!(trimmed.get("history").is_none() && trimmed["_weir"].is_string());
    for schema in [
        closed.clone(),
        json!({ "$ref": "#/$defs/issue", "$defs": { "issue": closed } }),
        json!({ "oneOf": [{ "required": ["history"] }, { "required": ["absent"] }] }),
        json!({ "properties": { "assignee": { "const": issue["assignee"] } } }),
        json!({ "if": { "required": ["id"] }, "else": false, "minProperties": keys.len() }),
        json!({ "properties": properties, "unevaluatedProperties": false }),
        json!({ "oneOf": [closed], "allOf": [{ "$ref": "#/oneOf/0" }] }),
    ] {
        let advertise_schema = |name| {
            let tool = json!({ "name": name, "inputSchema": {}, "outputSchema": schema });
            advertise(&reshaper, &tool)["outputSchema"].take()
        };
        assert!(is_valid(&schema, &issue) && !is_valid(&schema, &trimmed), "{schema}");
        let relaxed = advertise_schema("get_project_issue");
        assert!(is_valid(&relaxed, &issue) && is_valid(&relaxed, &trimmed), "{relaxed}");
        assert_eq!(advertise_schema("update_project_issue"), schema);
    }
    // A client with an earlier tool list sends a string, and holds the server's own schema.
    assert_eq!([run(json!("[]")), run(json!("history"))], [issue.clone(), issue]);
}
