//! Authenticates and authorizes requests.
//!
//! There are no cookies: a browser would send them to every port of the host, an agent's too.

use axum::http::{HeaderMap, Method, StatusCode, header, request::Parts, uri::Authority};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{
    access::{Access, Role, TokenHash, User},
    http_error::HttpError,
};
use crate::net;

const PROXY_TOKEN: &str = "x-weir-proxy-token";

/// The roles that a route accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Readers,
    ReadersAndApprovers,
}

pub struct Authorization {
    pub user: Option<User>,
    pub may_read: bool,
}

pub fn authorize_request(
    request: &Parts,
    access: &Access,
    on_loopback: bool,
    audience: Audience,
) -> Result<Authorization, HttpError> {
    if is_cross_site(request) {
        return Err(HttpError::forbidden("Another site may not make this request."));
    }
    let user = authenticate_user(&request.headers, access)?;
    let is_open = on_loopback && access.proxy.is_none();
    // After DNS rebinding, the `Host` header still contains the attacker's domain.
    let may_read = (is_open && has_loopback_host(&request.headers))
        || user.as_ref().is_some_and(|user| user.has_role(Role::Reader));
    let may_approve = user.as_ref().is_some_and(|user| user.has_role(Role::Approver));
    match &user {
        _ if may_read || (may_approve && audience == Audience::ReadersAndApprovers) => {
            Ok(Authorization { user, may_read })
        }
        Some(User { name, .. }) => {
            Err(HttpError::forbidden(format!("{name} does not have the role `reader`.")))
        }
        None if is_open => Err(HttpError::forbidden(
            "Without a token, the dashboard answers only as localhost or a loopback address.",
        )),
        None => {
            Err(unauthorized_error("Sign in with any user name, and your token as the password."))
        }
    }
}

fn unauthorized_error(message: &str) -> HttpError {
    HttpError::new(StatusCode::UNAUTHORIZED, message)
}

/// Returns an empty string for a repeated header, since a proxy may have appended to a forged one.
fn get_single_header(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    let value = values.next()?;
    Some(str::from_utf8(value.as_bytes()).ok().filter(|_| values.next().is_none()).unwrap_or(""))
}

fn has_loopback_host(headers: &HeaderMap) -> bool {
    let authority =
        get_single_header(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok());
    authority.is_some_and(|authority| net::is_loopback(authority.host()))
}

/// Cross-site navigation by GET is allowed. Non-browser clients send neither header.
fn is_cross_site(request: &Parts) -> bool {
    let text = |name| get_single_header(&request.headers, name);
    match (text("sec-fetch-site"), text("origin")) {
        (Some("same-origin" | "none"), _) | (None, None) => false,
        (Some(_), _) => request.method != Method::GET || text("sec-fetch-dest") != Some("document"),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host"))
        }
    }
}

fn authenticate_user(headers: &HeaderMap, access: &Access) -> Result<Option<User>, HttpError> {
    if let (Some(proxy), Some(token)) = (&access.proxy, get_single_header(headers, PROXY_TOKEN)) {
        if TokenHash::from_token(token) != proxy.token_sha256 {
            return Err(HttpError::forbidden(
                "The proxy's token is not the one in the access file.",
            ));
        }
        // Without a user header, the proxy is forwarding an API client's `Authorization` header.
        if let Some(name) =
            get_single_header(headers, &proxy.user_header).filter(|name| !name.is_empty())
        {
            return Ok(Some(access.resolve_proxy_user(name)));
        }
    }
    let Some(authorization) = get_single_header(headers, header::AUTHORIZATION) else {
        return Ok(None);
    };
    let user =
        extract_token(authorization).and_then(|token| access.find_user_by_token(&token).cloned());
    user.map(Some).ok_or_else(|| unauthorized_error("This token is not in the access file."))
}

fn extract_token(authorization: &str) -> Option<String> {
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
        return Some(pair.split_once(':')?.1.to_owned());
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.to_owned())
}
