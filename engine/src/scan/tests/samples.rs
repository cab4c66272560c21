//! Sample inputs for every detector. `bench_scan` also includes this file.
//!
//! Every credential is generated at run time from a template, and was never issued.

use base64::{Engine, engine::general_purpose::STANDARD};
use fastrand::Rng;

pub const SECRET_LAYOUTS: &str = include_str!("secret-layouts.txt");
pub const INJECTION_CASES: &str = include_str!("injection-development.txt");

/// A detector, and a text with its finding between `«` and `»`. The numbers are published samples
/// or fictional.
pub const PERSONAL_DATA: &[(&str, &str)] = &[
    ("email", "Contact:\n«jane.o'hara+crm@mail.example.co.uk»."),
    ("email", "<a href='mailto:«zoë@example.com»'>"),
    ("email", "https://example.com/?to=«jane%40example.com»&x=1"),
    ("email", "请联系«li@example.cn»了解"),
    ("email", "«ｊａｎｅ＠ｅｘａｍｐｌｅ．ｃｏｍ»"),
    ("email", "«ja\u{200b}ne@exam\u{ad}ple.com»"),
    ("phone-international", "on «+44 20 7946 0958», or"),
    ("phone-international", "tel:«+14155550123»"),
    ("phone-international", "«+49 (0)30 901820-12»"),
    ("phone-north-american", "try «(415) 555-0123 ext. 12» today"),
    ("phone-north-american", "«1-800-555-0199»"),
    ("phone-national", "London: «020 7946 0958»."),
    ("phone-national", "«01.99.00.12.34»"),
    ("phone-national", "Tokyo «03-1234-5678»"),
    ("phone-national", "Berlin «030/23125000»"),
    ("phone-north-american", "We are at «415-555-0123»."),
    ("phone-north-american", "«(415)-555-0123»"),
    ("phone-exit-code", "From abroad, «0044 20 7946 0958»."),
    ("phone-area-code", "São Paulo «(11) 91234-5678»"),
    ("phone-area-code", "Moscow «(495) 123-45-67»"),
    ("phone-labelled", "Tel.: «030 / 23125000»"),
    ("phone-labelled", r#"{"mobilePhone": "«5550123»"}"#),
    ("phone-labelled", r#"{"phone":{"value":"«4155550123»"}}"#),
    ("phone-labelled", r#"{"phone":{"type":"work","number":"«4155550123»"}}"#),
    ("phone-labelled", "Teléfono: «612345678»"),
    ("phone-own-number", "My number is «98765 43210», ring me."),
    ("phone-own-number", r#"{"contact_number":"«9876543210»"}"#),
    ("phone-url-encoded", "To=%2B«14155550123»&Body=hi"),
    ("phone-national", "au «06 12 34 56 78» de 9h à 17h"),
    ("phone-in-sentence", "You can reach her at «5550 1234»."),
    ("phone-before-label", "«555 0123» (home)"),
    ("card", "paid with «4111111111111111»."),
    ("card", "«5555-5555-5555-4444»"),
    ("card", "«3782 822463 10005»"),
    ("card", "«4111 1111 1111 1111» 123 12/29"),
    ("card", "Jane,1984,«4111111111111111»,123"),
    ("card", "account number: «4111 1111 1111 1111»"),
    ("card", "Please validate «4111111111111111»"),
    ("card-labelled", "card no. «4222222222222»"),
    ("iban", "to «DE89 3704 0044 0532 0130 00» by Friday"),
    ("iban", "«gb82west12345698765432»"),
    ("iban", "«fr14 2004 1010 0505 0001 3m02 606»"),
    ("iban", "«NO9386011117947»"),
    ("us-ssn", "Number:\n«536-22-1047»"),
    ("us-ssn", "Candidate: «536-22-1047»"),
    ("us-ssn-labelled", "SSN: «536221047»"),
    ("ipv4", "from «203.0.113.7»:8080."),
    ("ipv4", "http://«198.51.100.23»/x"),
    ("ipv4", "Try «8.8.4.4» or"),
    ("ipv4", "Say, «1.2.3.4»"),
    ("ipv4-labelled", "clientIp=«3.8.12.5»"),
    ("ipv4-labelled", "Connection from «5.9.10.11» closed"),
    ("ipv6", "[«2001:db8::8a2e:370:7334»]:443"),
    ("ipv6", "«FE80::1FF:FE23:4567:890A»%eth0"),
    ("ipv4", "::ffff:«203.0.113.7»"),
    ("au-tfn", "TFN «123 456 782»"),
    ("br-cpf", "«111.444.777-35»"),
    ("ca-sin", "SIN: «046 454 286»"),
    ("cn-resident-id", "号码«11010519491231002X»"),
    ("cn-resident-id-with-letter", "Li,«11010519491231002X»"),
    ("card", "\u{1b}[32m«4111111111111111»\u{1b}[0m"),
    ("us-ssn", "\u{1b}[1;31m«536-\u{1b}[K22-1047»\u{1b}[m"),
    ("iban", "«BE68-5390-0754-7034»"),
    ("de-tax-id", "Steuer-ID: «86095742719»"),
    ("es-dni", "DNI «12345678Z»"),
    ("es-dni", "NIE: «X1234567L»"),
    ("fr-nir", "NIR : «2 55 08 14 168 025 38»"),
    ("in-aadhaar", "Aadhaar number «2341 2341 2346»"),
    ("it-fiscal-code", "«RSSMRA85T10A562S»"),
    ("nl-bsn", "BSN «111222333»"),
    ("pl-pesel", "PESEL «44051401359»"),
    ("se-personnummer", "personnummer «19811218-9876»"),
    ("uk-nhs", "NHS number «943 476 5919»"),
];

/// Entries of a detector and a template, separated by semicolons. `«` and `»` delimit the finding if
/// it is not the whole text.
const SECRET_FORMATS: &str = "
    private-key -----BEGIN RSA PRIVATE<_>KEY-----\n<a64>\n<a30>==\n-----END RSA PRIVATE<_>KEY-----;
    private-key 1 # «-----BEGIN PRIVATE<_>KEY-----\n2 # <a64>\n3 # -----END PRIVATE<_>KEY-----;
    putty-private-key Private-Lines: 2\n«<a64>\n<a64>; age-secret-key AGE-SECRET-KEY-1<U58>;
    jwt eyJ<a20>.eyJ<a40>.<a43>; url-password postgres://app:«Aa1<a9>»@db.example.com/app;
    authorization-header Authorization: Bearer «<a40>; basic-credentials Basic «bWFkZTp1cA==;
    assigned-key aws_secret_access_key = «<a40>; assigned-key {\"clientSecret\":\"«<h32>»\"};
    assigned-password DB_PASSWORD=«a<a10>!; 1password-service-account ops_eyJ<a200>;
    airtable-token pat<a14>.<h64>; alibaba-access-key LTAI<a20>; anthropic-key sk-ant-api03-<a93>AA;
    atlassian-token ATATT3<a170>=<U8>; aws-access-key AKIA<U16>; aws-bedrock-key ABSK<a128>;
    azure-client-secret <a3>8Q~<a34>; azure-key <a52>JQQJ99<a26>; bitbucket-app-password ATBB<a32>;
    brevo-key xkeysib-<h64>-<a16>; buildkite-token bkua_<h40>; circleci-token CCIPAT_<a22>_<h40>;
    crates-io-token cio<a32>; databricks-token dapi<h32>; digitalocean-token dop_v1_<h64>;
    discord-webhook https://«discord.com/api/webhooks/<d18>/<a68>; docker-token dckr_pat_<a27>;
    doppler-token dp.st.dev.<a43>; dropbox-token sl.<a136>; dynatrace-token dt0c01.<U24>.<U64>;
    figma-token figd_<a40>; fly-io-token fm2_<a120>; github-token ghp_<a36>;
    github-token api_key=«gho_<a36>; github-fine-grained-token github_pat_<a22>_<a59>;
    gitlab-token glpat-<a20>; google-api-key AIza<a35>; google-oauth-secret GOCSPX-<a28>;
    google-oauth-token ya29.<a100>; grafana-token glsa_<a32>_<h8>; groq-key gsk_<a52>;
    heroku-token HRKU-<a60>; hubspot-token pat-na1-<h8>-<h4>-<h4>-<h4>-<h12>;
    hugging-face-token hf_<a34>; langsmith-key lsv2_pt_<h32>_<h10>; linear-key lin_api_<a40>;
    mailchimp-key <h32>-us12; mailgun-key key-<h32>; mapbox-secret-token sk.eyJ<a60>.<a22>;
    netlify-token nfp_<a36>; new-relic-key NRAK-<U27>; notion-token ntn_<a46>; npm-token npm_<a36>;
    openai-key sk-<a48>; openai-key sk-proj-<a60>_<a60>; openrouter-key sk-or-v1-<h64>;
    perplexity-key pplx-<a48>; pinecone-key pcsk_<a6>_<a63>; planetscale-token pscale_tkn_<a43>;
    postman-key PMAK-<h24>-<h34>; pulumi-token pul-<h40>; pypi-token pypi-Ag<a150>;
    replicate-token r8_<a37>; rubygems-key rubygems_<h48>; salesforce-session 00D<a12>!AQ<a94>;
    sendgrid-key SG.<a22>.<a43>; sentry-token sntryu_<h64>; shopify-token shpat_<h32>;
    slack-token xoxb-<d12>-<d13>-<a24>; slack-token xapp-1-<U11>-<d13>-<h64>;
    slack-webhook https://«hooks.slack.com/services/<U9>/<U9>/<a24>; sonar-token squ_<h40>;
    square-token sq0atp-<a22>; stripe-key sk_live_<a24>; stripe-webhook-secret whsec_<a32>;
    supabase-key sbp_<h40>; tailscale-key tskey-auth-<a12>-<a32>; telegram-bot-token <d10>:AA<a33>;
    terraform-token <a14>.atlasv1.<a67>; twilio-key SK<h32>; vault-token hvs.<a90>; xai-key xai-<a80>;
    age-secret-key AGE-SECRET-KEY-PQ-1<U58>; assigned-variable export DEPLOY_TOKEN=«<a32>;
    assigned-key encryptionKey: «<h64>; aws-bedrock-key bedrock-api-key-YmVk<a200>=;
    buildkite-token bkct_<a8>.<a64>; cloudflare-token cfut_<a40><h8>; cloudflare-token cfk_<a40><h8>;
    datadog-token ddpat_<a22>_<a40>; doppler-token dp.said.<a43>; fly-io-token fo1_<a43>;
    github-token ghs_<d6>_eyJ<a20>.eyJ<a300>.<a86>; gitlab-token glffct-<a20>;
    gitlab-token glrt-<a40>.01.<h9>; google-auth-key AQ.<a50>; hugging-face-token hf_oauth_<a34>;
    mapbox-secret-token tk.eyJ<a60>.<a22>; sentry-token sntrya_<h64>; shopify-token shpua_<h32>;
    slack-token xwfp-<d12>-<a24>; stripe-key sk_org_<a40>; supabase-key sbp_oauth_<h40>;
    supabase-key sb_secret_<a22>_<h8>; tailscale-key tskey-api-<a12>-<a18>; vercel-token vcp_<a56>;
    pinecone-key pckey_<a6>_<a40>; private-key-base64 LS0tLS1CRUdJTiBSU0EgUFJJVkFURSBLRVk<a200>;
    authorization-scheme Authorization: Token «<h40>; curl-password curl -s -u admin:«Aa1<a9>» -X GET;
    token-option login --token «<a32>; assigned-password DB_PASS=«Aa1<a9>;
    assigned-password {\"name\":\"DB_PASSWORD\",\"value\":\"«Aa1<a9>»\"};
    assigned-password **Password:** «Aa1<a9>; stated-password The password is «Aa1<a9>».;
    tagged-password <lt>password>«Aa1<a9>»<lt>/password>; basic-credentials {\"auth\":\"«bWFkZTp1cA==»\"};
    assigned-key Subscription-Key: «<h32>; google-refresh-token 1//0<a100>; nvidia-key nvapi-<a64>;
    tavily-key tvly-dev-<a32>; cookie-session-value Cookie: sid=«<a32>;
    snapshot-password textbox \"Password\" [ref=e1]: «correct horse";

pub fn list_secret_formats() -> impl Iterator<Item = (&'static str, &'static str)> {
    SECRET_FORMATS.split(';').map(|entry| entry.trim().split_once(' ').unwrap())
}

/// Iterates over the lines of a case file that are not comments.
pub fn list_cases(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.starts_with("# "))
}

fn decode_markers(text: &str) -> String {
    text.replace('⏎', "\n").replace('⇥', "\t").replace('␛', "\u{1b}")
}

fn generate_text(alphabet: &str, len: usize, rng: &mut Rng) -> String {
    (0..len).map(|_| char::from(*rng.choice(alphabet.as_bytes()).unwrap())).collect()
}

/// Replaces `<a20>` with 20 random letters and digits, `<h20>` with hex digits, `<U20>` with capitals
/// and digits, `<d20>` with digits, `<_>` with a space and `<lt>` with `<`. `⏎`, `⇥` and `␛` stand
/// for a newline, a tab and the escape character.
pub fn fill_template(template: &str, rng: &mut Rng) -> String {
    const ALPHANUMERIC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let mut pieces = template.split('<');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (marker, literal) = piece.split_once('>').unwrap_or_default();
        let filler = match (marker, marker.get(1..).and_then(|len| len.parse().ok())) {
            ("lt", _) => "<".to_owned(),
            ("_", _) => " ".to_owned(),
            (_, Some(len)) if marker.starts_with('a') => generate_text(ALPHANUMERIC, len, rng),
            (_, Some(len)) if marker.starts_with('U') => {
                generate_text(&ALPHANUMERIC[26..], len, rng)
            }
            (_, Some(len)) if marker.starts_with('d') => {
                generate_text(&ALPHANUMERIC[52..], len, rng)
            }
            (_, Some(len)) => generate_text("0123456789abcdef", len, rng),
            _ => {
                text += &format!("<{piece}");
                continue;
            }
        };
        text += &(filler + literal);
    }
    decode_markers(&text)
}

/// A layout with a generated secret, split around the text that must be redacted.
pub struct PlantedSecret {
    pub before: String,
    pub secret: String,
    pub after: String,
}

/// Replaces the layout's marker with a generated value: `‹word›` with a password of letters and
/// digits, `‹password›` with one that may also have symbols, `‹key›` with a random key, and `‹token›`
/// with a provider's token. Text between `⟦` and `⟧` is encoded in base64.
pub fn plant_secret(layout: &str, rng: &mut Rng) -> PlantedSecret {
    const WORDS: &[&str] =
        &["<a16>", "<a24>", "<h20>", "Winter<d4>", "orange<d3>tiger", "Tr0ub4dor<d2>"];
    const PASSWORDS: &[&str] = &[
        "<a20>",
        "<a5>!<a4>#<a5>",
        "<a4>&<a6>%<a4>",
        "Sunrise<d2>!",
        "P@ss<a6>",
        "<a7>$<a3>*<a4>",
    ];
    const KEYS: &[&str] =
        &["<a24>", "<a32>", "<a40>", "<h32>", "<h64>", "<h128>", "<a20>-<a9>_<a12>"];
    const TOKENS: &[&str] = &[
        "ghp_<a36>",
        "AKIA<U16>",
        "glpat-<a20>",
        "sk_live_<a24>",
        "xoxb-<d12>-<d13>-<a24>",
        "npm_<a36>",
        "AIza<a35>",
    ];
    let layout = decode_markers(layout);
    let (before, rest) = layout.split_once('‹').unwrap();
    let (marker, after) = rest.split_once('›').unwrap();
    let templates = match marker {
        "word" => WORDS,
        "password" => PASSWORDS,
        "key" => KEYS,
        _ => TOKENS,
    };
    let secret = fill_template(rng.choice(templates).unwrap(), rng);
    match (before.split_once('⟦'), after.split_once('⟧')) {
        (Some((before, prefix)), Some((suffix, after))) => {
            let secret = STANDARD.encode(format!("{prefix}{secret}{suffix}"));
            PlantedSecret { before: before.into(), secret, after: after.into() }
        }
        _ => PlantedSecret { before: before.into(), secret, after: after.into() },
    }
}
