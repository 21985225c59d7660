//! Credentials that expire, for ART's HTTP adapters. Each is a [`Signer`](art_http::Signer).
//!
//! | Feature | Type | Found by |
//! |---|---|---|
//! | | [`Bearer`] | A function of yours |
//! | `aws` | `Aws` | aws-config, and aws-sigv4 signs with them |
//! | `google` | `Google` | gcp_auth |
//! | `entra` | `Entra` | azure_identity |
//!
//! Nothing is looked for until the first request. A credential is then fetched once for all callers, replaced five
//! minutes before it expires, and replaced at once if a server says that it has.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//!
//! use art_credentials::{Bearer, Token};
//!
//! let signer = Bearer::new(|| async {
//!     // Ask your vault or your identity provider here.
//!     Ok(Token::new("a-token", SystemTime::now() + Duration::from_secs(3600)))
//! });
//! ```

#[cfg(feature = "aws")]
mod aws;
mod bearer;
mod cache;
#[cfg(feature = "entra")]
mod entra;
#[cfg(any(feature = "aws", feature = "entra", feature = "google"))]
mod finding;
#[cfg(feature = "google")]
mod google;
#[cfg(any(feature = "aws", feature = "entra"))]
mod http;

#[cfg(feature = "aws")]
pub use aws::Aws;
pub use bearer::{Bearer, Token};
#[cfg(feature = "entra")]
pub use entra::Entra;
#[cfg(feature = "google")]
pub use google::Google;
