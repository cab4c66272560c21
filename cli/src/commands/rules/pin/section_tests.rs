use serde_json::json;

use super::*;

fn apply_pins(text: &str) -> String {
    let tools = json!({"a\nb: c": {"digest": "d"}});
    replace_tools(text, tools.as_object().unwrap()).unwrap().0
}

#[test]
fn only_the_tools_are_replaced() {
    let (head, tail) =
        ("version: 1\npins: # ours\n    on_change: hide # why\n", "\n# next\nmode: observe\n");
    let tools = "    tools:\n      \"a\\nb: c\":\n        digest: \"d\"\n";
    assert_eq!(
        apply_pins(&format!("{head}    tools:\n      old: {{}}\n{tail}")),
        format!("{head}{tools}{tail}")
    );
    assert_eq!(apply_pins(&format!("{head}{tail}")), format!("{head}{tools}{tail}"));
}

#[test]
fn pinning_is_idempotent_for_every_file_layout() {
    for text in [
        "version: 1",
        "\u{feff}---\r\nversion: 1\r\n...\r\n",
        "pins: { on_change: hide }\nversion: 1\n",
        "pins:\nversion: 1\n",
        "{\"version\": 1}",
    ] {
        let once = apply_pins(text);
        assert_eq!((apply_pins(&once), once.contains('\r')), (once.clone(), text.contains('\r')));
    }
}
