//! The error type of request handlers.

use axum::http::StatusCode;

use crate::{Error, approvals::DecisionError, model::filter::InvalidFilterError};

#[derive(Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn bad_parameter(name: &str, value: &str, expected: &str) -> Self {
        Self::bad_request(format!("`{name}` cannot be {value:?}: expected {expected}"))
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    /// Logs `cause` instead of returning it, since it may contain a path or the database's address.
    pub fn unavailable(message: &str, cause: &Error) -> Self {
        log::warn!("dashboard request failed: {cause}");
        let message = format!("{message} The collector's log has the cause.");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        match error {
            Error::Corrupt(_) => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error}. Run `weir verify`."))
            }
            _ => Self::unavailable("The store cannot be read at the moment.", &error),
        }
    }
}

impl From<InvalidFilterError> for HttpError {
    fn from(error: InvalidFilterError) -> Self {
        Self::bad_request(error.to_string())
    }
}

impl From<DecisionError> for HttpError {
    fn from(error: DecisionError) -> Self {
        let status = match error {
            DecisionError::Unknown(_) => StatusCode::NOT_FOUND,
            DecisionError::Closed(..) => StatusCode::CONFLICT,
            DecisionError::OwnRequest | DecisionError::MayBeOwnRequest(_) => StatusCode::FORBIDDEN,
        };
        Self::new(status, error.to_string())
    }
}
