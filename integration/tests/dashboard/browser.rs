//! Tests the pages in Chromium.

use serde_json::json;
use weir_collector::Store;
use weir_integration::{
    MockServer, Reply, installation::Installation, postgres::Postgres, wait_until,
};

use crate::{
    chromium::Chromium,
    fixtures::{self, INJECTION_NAME},
    harness::{Replica, WebClient, generate_token},
    sign_in_proxy::start_sign_in_proxy,
};

const PAGES: [(&str, &str); 6] = [
    ("overview", "/"),
    ("calls", "/calls"),
    ("approvals", "/approvals"),
    ("savings", "/savings"),
    ("feedback", "/feedback"),
    ("health", "/health"),
];
const POPULATED_TEXTS: [&str; 6] =
    ["search_issues", "refunds", "refund_payment", "helpdesk", "comments", "It is intact"];
const APPROVER: &str = "lead@example.com";

/// Asserts that the open page has no console errors, scripts, backticks or horizontal overflow.
#[track_caller]
fn assert_page_is_clean(browser: &Chromium, screenshot_name: &str) {
    browser.save_screenshot(screenshot_name);
    assert_eq!(browser.drain_console_log(), json!([]), "{screenshot_name}");
    for condition in [
        "document.scripts.length + document.images.length == 1",
        "!document.body.innerText.includes('`')",
        "document.documentElement.scrollWidth <= innerWidth",
        "[...document.querySelectorAll('.scrolls')].every(it => it.scrollWidth <= it.clientWidth + 1)",
    ] {
        assert_eq!(browser.evaluate(condition), true, "{screenshot_name}: {condition}");
    }
}

#[track_caller]
fn assert_pages_render(browser: &Chromium, web: &WebClient, name: &str, expected_texts: [&str; 6]) {
    for width in [360, 1280] {
        browser.resize(width, 800);
        for ((page, path), expected_text) in PAGES.into_iter().zip(expected_texts) {
            browser.open(&web.format_url(path));
            assert_page_is_clean(browser, &format!("{name}-{page}-{width}"));
            browser.assert_shows(expected_text);
        }
    }
}

/// Stores a day of traffic, waits until every report has it, and returns the pending request's id.
fn populate_and_wait(installation: &Installation, replica: &Replica, web: &WebClient) -> String {
    let request = fixtures::populate_healthy_trail(installation, replica);
    web.wait_for_json("overview", |overview| {
        overview["tools"].to_string().contains("refund_payment")
    });
    web.wait_for_json("feedback", |feedback| feedback["returns"] != json!([]));
    web.wait_for_json("health", |health| {
        health["checkpoint"]["records"] == health["records"]
            && health["verification"]["exit_code"] == 0
    });
    request.to_string()
}

/// Searches, refines by a click, pages with the keyboard, and opens a call.
fn assert_search_workflow(browser: &Chromium, web: &WebClient) {
    browser.open(&web.format_url("/"));
    browser.click_and_wait(".chart a:nth-of-type(12)");
    assert_ne!(browser.evaluate("document.querySelector('[name=until]').value"), "");

    browser.open(&web.format_url("/calls"));
    browser.assert_shows("More than 1,000 calls");
    browser.fill("[name=tool]", "GET_*");
    browser.click_and_wait(".filters button");
    browser.click_and_wait("td a[href*='caller=']");
    assert_eq!(
        browser.evaluate("[...new URLSearchParams(location.search).keys()]"),
        json!(["tool", "caller"])
    );
    let tab_index = browser.evaluate(
        "[...document.querySelectorAll('a, input, select, button')].findIndex(it => it.rel == 'next')",
    );
    assert!((0..30).contains(&tab_index.as_i64().unwrap()), "{tab_index}");
    browser.click_and_wait("[rel=next]");

    let displayed_time = browser.evaluate("document.querySelector('a.call').innerText");
    for field in ["[name=since]", "[name=until]"] {
        browser.fill(field, displayed_time.as_str().unwrap());
    }
    browser.click_and_wait(".filters button");
    browser.click_and_wait("a.call");
    browser.assert_shows("covered");
    browser.click_and_wait("dd > a[href*=fingerprint]:not(:has(code))");
    browser.assert_shows("get_");
}

fn assert_narrow_layout(browser: &Chromium, web: &WebClient) {
    browser.resize(360, 700);
    browser.open(&web.format_url("/calls?finding=Secret"));
    assert_eq!(
        browser.evaluate(
            "document.querySelector('a.call').getBoundingClientRect().bottom < innerHeight"
        ),
        true
    );
    browser.click_and_wait("a.call");
    assert_page_is_clean(browser, "call-360");
    let detector_height =
        "document.querySelector('dd a[href*=finding]').getBoundingClientRect().height";
    assert!(browser.evaluate(detector_height).as_f64().unwrap() < 30.0);

    browser.open(&web.format_url("/calls?since=soon"));
    browser.save_screenshot("invalid-filter-360");
    browser.assert_shows("since cannot be \"soon\"");
    assert_eq!(
        browser.evaluate(
            "document.querySelector('[role=alert]').getBoundingClientRect().bottom < innerHeight"
        ),
        true
    );
    browser.resize(1280, 800);
}

/// Submits the form once in the background, which is what the first click of a double click does.
fn assert_double_click_approves(
    browser: &Chromium,
    web: &WebClient,
    request: &str,
    first_click: &str,
) {
    let response = web.post(&format!("/approvals/{request}"), first_click.to_owned());
    assert_eq!(response.status, 303, "{}", response.text());
    browser.click_and_wait("[value=approve]");
    browser.assert_shows(&format!("by {APPROVER}"));
    assert_eq!(browser.evaluate("document.querySelectorAll('[role=alert]').length"), 0);
    assert_eq!(web.get_json(&format!("approvals/{request}"))["state"], "approved");
}

#[test]
#[ignore = "needs scripts/tools.sh chromium"]
fn operator_searches_and_approves_with_a_token() {
    let (installation, browser) = (Installation::new(None), Chromium::start());
    let replica = Replica::start(&installation);
    let web = &replica.web;
    let empty_texts = [
        "Point your MCP client",
        "No calls yet",
        "Nobody can approve",
        "No tool returned",
        "No result had",
        "No gateway",
    ];
    assert_pages_render(&browser, web, "empty", empty_texts);

    let token = generate_token(installation.create_command("keygen"), &["--approver", APPROVER]);
    let request = populate_and_wait(&installation, &replica, web);
    assert_pages_render(&browser, web, "full", POPULATED_TEXTS);
    let [dark_color, light_color] = ["dark", "light"].map(|scheme| {
        browser.set_color_scheme(scheme);
        browser.open(&web.format_url("/"));
        let color =
            browser.evaluate("getComputedStyle(document.querySelector('.chart text')).fill");
        assert_eq!(
            color,
            browser.evaluate("getComputedStyle(document.querySelector('.hint')).color")
        );
        color
    });
    assert_ne!(dark_color, light_color);
    assert_search_workflow(&browser, web);
    assert_narrow_layout(&browser, web);

    let action = web.format_url(&format!("/approvals/{request}"));
    let foreign_installation = MockServer::start();
    let form = format!(
        "<form method=post action={action}><input name=token value={token}>\
         <button name=decision value=approve>Go</button></form>"
    );
    foreign_installation.set_reply(Reply::new(200, form).header("content-type", "text/html"));
    browser.open(&foreign_installation.get_url());
    browser.click_and_wait("button");
    browser.assert_shows("Another site may not");
    browser.open(&web.format_url("/calls").replace("127.0.0.1", "rebound.example.com"));
    browser.assert_shows("answers only as localhost");

    browser.open(&web.format_url("/approvals"));
    browser.click_and_wait("td .button");
    browser.fill("[name=token]", "a mistyped token");
    browser.evaluate("document.querySelector('[name=valid_for]').value = '24h'");
    browser.click_and_wait("[value=approve]");
    browser.assert_shows("This token is not in the access file");
    assert_eq!(browser.evaluate("document.querySelector('[name=valid_for]').value"), "24h");
    browser.save_screenshot("request-1280");
    browser.fill("[name=token]", &token);
    assert_double_click_approves(
        &browser,
        web,
        &request,
        &format!("decision=approve&token={token}"),
    );
}

#[test]
#[ignore = "needs scripts/tools.sh chromium postgres"]
fn operator_searches_and_approves_on_postgres_behind_a_sign_in_proxy() {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    let (installation, browser) =
        (Installation::new(Some(server.create_schema())), Chromium::start());
    let replica = Replica::start(&installation);
    let web = &WebClient::new(start_sign_in_proxy(&installation, replica.web.0.address, APPROVER));
    assert_eq!(replica.web.get("/").status, 401);

    let request = populate_and_wait(&installation, &replica, web);
    assert_pages_render(&browser, web, "proxied", POPULATED_TEXTS);
    assert_search_workflow(&browser, web);
    browser.open(&web.format_url("/approvals"));
    browser.click_and_wait("td .button");
    assert_double_click_approves(&browser, web, &request, "decision=approve");
}

#[test]
#[ignore = "needs scripts/tools.sh chromium"]
fn pages_display_trail_and_store_errors() {
    let (installation, browser, receiver) =
        (Installation::new(None), Chromium::start(), MockServer::start());
    receiver.set_reply(Reply::new(503, ""));
    let replica = fixtures::start_with_damaged_trail(&installation, &receiver.get_url());
    let web = &replica.web;
    installation.create_command("verify").output().unwrap();
    web.wait_for_json("health", |health| health["sinks"][0]["trouble"].is_string());
    web.wait_for_json("overview", |overview| overview["total"]["calls"] == 1);
    web.wait_for_json("feedback", |feedback| feedback["returns"] != json!([]));
    browser.set_color_scheme("dark");
    let mut expected_texts = [INJECTION_NAME; 6];
    expected_texts[5] = "tampered with";
    assert_pages_render(&browser, web, "failing", expected_texts);

    let store = Store::open(installation.get_database()).unwrap();
    store
        .write(|transaction| transaction.execute("ALTER TABLE batches RENAME TO gone", &[]))
        .unwrap();
    browser.open(&web.format_url("/health"));
    browser.assert_shows("The store cannot be read");
    wait_until("the store to be reported down", || {
        web.get_text("/metrics").contains("weir_store_up 0")
    });
}
