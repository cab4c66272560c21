use super::Upstream;

#[test]
fn parses_scheme_host_and_port() {
    for (url, tls, host, port, loopback) in [
        ("http://LocalHost:3000/mcp", false, "localhost", 3000, true),
        ("http://[::1]:3000", false, "::1", 3000, true),
        ("http://192.0.2.7/", false, "192.0.2.7", 80, false),
        ("https://mcp.example.com/v1?x=1", true, "mcp.example.com", 443, false),
    ] {
        let upstream: Upstream = url.parse().unwrap();
        let actual = (upstream.tls, &*upstream.host, upstream.port, upstream.is_loopback());
        assert_eq!(actual, (tls, host, port, loopback), "{url}");
    }
}

#[test]
fn rejects_invalid_urls() {
    for url in [
        "",
        "localhost:3000",
        "ftp://example.com",
        "http://:80",
        "http://example.com:0",
        "http://example.com:99999",
        "http://user:pass@example.com",
    ] {
        assert!(url.parse::<Upstream>().is_err(), "{url}");
    }
}
