//! Drives a headless Chromium through WebDriver.

use std::{env, fs, path::Path, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_integration::{Client, Response, poll_until, process::Daemon, wait_until};

pub struct Chromium {
    client: Client,
    session: String,
    _driver: Daemon,
}

impl Chromium {
    pub fn start() -> Self {
        let driver = Daemon::start(Command::new("chromedriver").arg("--port=0"));
        let port = poll_until("chromedriver", || {
            driver.read_log().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--hide-scrollbars",
            "--no-proxy-server",
            "--host-resolver-rules=MAP rebound.example.com 127.0.0.1, \
             MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let capabilities = json!({
            "goog:chromeOptions": { "args": arguments },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let client = Client::new(([127, 0, 0, 1], port).into());
        let mut this = Self { client, session: "/session".into(), _driver: driver };
        let opened = this.send("", json!({ "capabilities": { "alwaysMatch": capabilities } }));
        this.session = format!("/session/{}", opened["sessionId"].as_str().unwrap());
        this.resize(1280, 800);
        this
    }

    fn post(&self, command: &str, body: &Value) -> Response {
        self.client.post(body.to_string()).path(&[&self.session, command].concat()).send()
    }

    #[track_caller]
    fn send(&self, command: &str, body: Value) -> Value {
        let response = self.post(command, &body);
        assert_eq!(response.status, 200, "{command} {body}: {}", response.text());
        serde_json::from_slice::<Value>(&response.body).unwrap()["value"].take()
    }

    fn send_devtools_command(&self, command: &str, parameters: Value) -> Value {
        self.send("/goog/cdp/execute", json!({ "cmd": command, "params": parameters }))
    }

    pub fn resize(&self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.send_devtools_command("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn set_color_scheme(&self, scheme: &str) {
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.send_devtools_command("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    pub fn open(&self, url: &str) {
        self.send("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.send("/execute/sync", build_script_body(expression))
    }

    #[track_caller]
    fn send_element_command(&self, selector: &str, action: &str, body: Value) {
        let found = self.send("/element", json!({ "using": "css selector", "value": selector }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.send(&format!("/element/{element}/{action}"), body);
    }

    /// Clicks, and waits for the next page.
    #[track_caller]
    pub fn click_and_wait(&self, selector: &str) {
        self.evaluate("window.isOld = true");
        self.send_element_command(selector, "click", json!({}));
        let has_loaded = build_script_body("!window.isOld && document.readyState == 'complete'");
        // A script that runs during navigation returns an error, which is treated as a retry.
        wait_until("the next page", || {
            self.post("/execute/sync", &has_loaded).json()["value"] == true
        });
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        self.send_element_command(selector, "value", json!({ "text": text }));
    }

    #[track_caller]
    pub fn assert_shows(&self, expected_text: &str) {
        let text = self.evaluate("document.body.innerText");
        assert!(text.as_str().unwrap().contains(expected_text), "{expected_text:?} in {text}");
    }

    /// Returns the console warnings since the last call, such as blocked styles or missing files.
    pub fn drain_console_log(&self) -> Value {
        self.send("/se/log", json!({ "type": "browser" }))
    }

    /// Saves the whole page, if `WEIR_SCREENSHOTS` names a directory.
    pub fn save_screenshot(&self, name: &str) {
        let Some(output_directory) = env::var_os("WEIR_SCREENSHOTS") else { return };
        let clip = self.evaluate(
            "{ x: 0, y: 0, scale: 1, width: innerWidth, \
               height: Math.min(1800, document.body.scrollHeight) }",
        );
        let screenshot = self.send_devtools_command(
            "Page.captureScreenshot",
            json!({ "clip": clip, "captureBeyondViewport": true }),
        );
        let image = BASE64_STANDARD.decode(screenshot["data"].as_str().unwrap()).unwrap();
        fs::write(Path::new(&output_directory).join(format!("{name}.png")), image).unwrap();
    }
}

fn build_script_body(expression: &str) -> Value {
    json!({ "script": format!("return {expression}"), "args": [] })
}

impl Drop for Chromium {
    /// Lets the driver remove the browser's profile.
    fn drop(&mut self) {
        _ = self.client.request("DELETE").path(&self.session).try_send();
    }
}
