//! `make demo`: a real client's calls, through `weir run`, to a sample MCP server.

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Parser;
use rmcp::{
    RoleClient, ServiceExt,
    model::CallToolRequestParams,
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use rustix::process::Signal;
use serde_json::{Value, json};
use weir::support::process_group::ProcessGroup;
use weir_integration::{
    MockServer, RUNTIME, create_weir_command, find_module, get_repository_root, process::Daemon,
    sample,
};

/// Calls as a model would make them: the tool, the user's request, and the value of `weir_intent`.
const CALLS: [(&str, &str, &[&str]); 5] = [
    ("get_project_issue", "What is its status, and who owns it?", &[]),
    ("get_project_issue", "How has it changed over time?", &["history"]),
    ("get_project_issue", "Who said what, and who may edit it?", &["comments", "permissions"]),
    ("get_project_issue", "Export the raw record.", &["all"]),
    ("list_sprints", "Who led each sprint?", &[]),
];

/// Demonstrates trimming, scanning, policy and the audit trail.
#[derive(Parser)]
struct Args {
    /// Keeps running for this many minutes, with sample traffic.
    #[arg(long, value_name = "MINUTES", default_value_t = 0)]
    stay: u64,
    /// More options for `weir run`, such as `--dashboard 127.0.0.1:8090`.
    #[arg(last = true)]
    run_options: Vec<String>,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let server = MockServer::start();
    server.set_handler(sample::handle_request);
    server.disable_recording();
    let group = ProcessGroup::new()?;
    let data = group.get_directory().join("data");

    println!("Starting Envoy, the filter and a collector in front of a sample issue tracker.");
    let mut gateway = Daemon::start(
        create_weir_command()
            .args(["run", "--upstream", &server.get_url(), "--listen", "127.0.0.1:0"])
            .args(["--rules", "integration/sample/rules.yaml", "--server", "tracker", "--data"])
            .arg(&data)
            .args(&args.run_options)
            .current_dir(get_repository_root())
            .env("WEIR_MODULE", find_module()),
    );
    let direct = McpClient::connect(&server.get_url())?;
    let filtered =
        McpClient::connect(&format!("http://{}/mcp", gateway.wait_for_address("listening on")))?;

    show_trimming(&direct, &filtered)?;
    for (heading, tool) in [
        ("A finding: the rules redact cards, and only record e-mail addresses", "get_billing_note"),
        ("A refusal: the rules deny delete_*", "delete_issue"),
    ] {
        println!("\n{heading}");
        println!("  without  {}", direct.call_tool(tool, None)?);
        println!("  with     {}", filtered.call_tool(tool, None)?);
    }
    if args.stay > 0 {
        gateway.wait_for_address("metrics at");
        println!("\nSending sample traffic. The data directory is {}.", data.display());
        print!("{}", gateway.read_log());
        send_sample_traffic(&filtered, Duration::from_mins(args.stay))?;
    } else {
        println!("\nTo explore the dashboard, with sample traffic: make demo ARGS=\"--stay 10\"");
    }

    RUNTIME.block_on(filtered.0.cancel())?;
    gateway.send_signal(Signal::TERM);
    ensure!(gateway.wait().success(), "{}", gateway.read_log());
    show_command("The audit trail, which holds no argument and no result", "events", &data)?;
    show_command("Its signatures, links and checkpoint", "verify", &data)
}

fn show_trimming(direct: &McpClient, filtered: &McpClient) -> anyhow::Result<()> {
    let tokenizer = tiktoken_rs::o200k_base()?;
    let count_tokens = |text: &str| tokenizer.encode_ordinary(text).len();
    println!(
        "\nThe filter adds this argument to get_project_issue, and the model chooses its value"
    );
    println!("  \"weir_intent\": {}", filtered.get_intent_schema("get_project_issue")?);

    println!("\nTokens that the model reads, without and with the filter");
    let print_row = |[tool, request, intent, before, after, saved]: [&str; 6]| {
        println!("  {tool:<18} {request:<37} {intent:<27} {before:>7} {after:>5} {saved:>6}");
    };
    print_row(["tool", "the user's request", "weir_intent", "without", "with", "saved"]);
    for (tool, request, intent) in CALLS {
        let before = count_tokens(&direct.call_tool(tool, None)?);
        let after = count_tokens(&filtered.call_tool(tool, Some(intent))?);
        ensure!(
            if intent == ["all"] { after == before } else { after < before },
            "{tool} with {intent:?}: {after} of {before} tokens"
        );
        let saved = format!("{}%", 100 * (before - after) / before);
        print_row([
            tool,
            request,
            &json!(intent).to_string(),
            &before.to_string(),
            &after.to_string(),
            &saved,
        ]);
    }
    for (heading, tool) in [
        (
            "Trimming: the basic result, and a notice that names what was omitted",
            "get_project_issue",
        ),
        ("Compaction: a list that no rule describes, which `weir expand` restores", "list_sprints"),
    ] {
        println!("\n{heading}\n  {}", filtered.call_tool(tool, Some(&[]))?.replace('\n', "\n  "));
    }
    Ok(())
}

fn send_sample_traffic(client: &McpClient, duration: Duration) -> anyhow::Result<()> {
    let end = Instant::now() + duration;
    while Instant::now() < end {
        match fastrand::u8(..10) {
            0 => client.call_tool("delete_issue", None)?,
            1 | 2 => client.call_tool("get_billing_note", None)?,
            _ => {
                let (tool, _, intent) = CALLS[fastrand::usize(..CALLS.len())];
                client.call_tool(tool, Some(intent))?
            }
        };
        thread::sleep(Duration::from_millis(fastrand::u64(100..900)));
    }
    Ok(())
}

fn show_command(heading: &str, command: &str, data: &Path) -> anyhow::Result<()> {
    println!("\n{heading}\n$ weir {command}");
    let status = create_weir_command().args([command, "--data"]).arg(data).status()?;
    ensure!(status.success(), "weir {command}: {status}");
    Ok(())
}

/// An MCP client from the official Rust SDK.
struct McpClient(RunningService<RoleClient, ()>);

impl McpClient {
    fn connect(url: &str) -> anyhow::Result<Self> {
        RUNTIME.block_on(async {
            let transport = StreamableHttpClientTransport::with_client(
                reqwest::Client::builder().no_proxy().build()?,
                StreamableHttpClientTransportConfig::with_uri(url),
            );
            let client = ().serve(transport).await?;
            client.list_all_tools().await?;
            Ok(Self(client))
        })
    }

    fn get_intent_schema(&self, name: &str) -> anyhow::Result<Value> {
        let tools = RUNTIME.block_on(self.0.list_all_tools())?;
        let tool = tools.iter().find(|tool| tool.name == name).context("the tool is not listed")?;
        let schema = tool.input_schema["properties"].get("weir_intent");
        schema.cloned().context("the tool has no weir_intent argument")
    }

    /// Calls `tool` with `intent` as its `weir_intent`, and returns the text that a model would read.
    fn call_tool(&self, tool: &'static str, intent: Option<&[&str]>) -> anyhow::Result<String> {
        let mut arguments = serde_json::Map::from_iter([("key".into(), json!("PROJ-12"))]);
        arguments.extend(intent.map(|intent| ("weir_intent".into(), intent.into())));
        let request = CallToolRequestParams::new(tool).with_arguments(arguments);
        let result = RUNTIME.block_on(self.0.call_tool(request))?;
        let texts = result.content.iter().map(|block| Some(block.as_text()?.text.as_str()));
        Ok(texts.collect::<Option<Vec<_>>>().context("expected text")?.join("\n"))
    }
}
