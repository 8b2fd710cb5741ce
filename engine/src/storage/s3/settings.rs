//! A bucket's client, from the `AWS_` variables and Hadoop's `fs.s3a.` properties.

use std::sync::Arc;
use std::time::Duration;

use hadoop_native::config::Configuration;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting, AwsCredential};
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use object_store::{
    BackoffConfig, ClientConfigKey, ClientOptions, HeaderMap, HeaderValue, RetryConfig,
    StaticCredentialProvider,
};

use crate::storage::connect::value;

/// Rides out throttling and a server's restart, and ends in under a minute.
const RETRY: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(4),
        base: 3.0,
    },
    max_retries: 10,
    retry_timeout: Duration::from_secs(30),
};

/// For a whole request. The library's half minute is too little for a part on a slow line.
const TIMEOUT: &str = "60s";

/// As in Hadoop, a property wins over a variable, and one for the bucket over one for all.
pub fn builder(bucket: &str, settings: &Configuration) -> AmazonS3Builder {
    let property = |name: &str| {
        value(settings, &format!("fs.s3a.bucket.{bucket}.{name}"))
            .or_else(|| value(settings, &format!("fs.s3a.{name}")))
    };
    // Plain HTTP is used only where the user's own endpoint says so.
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_allow_http(true)
        .with_retry(RETRY);
    if std::env::var_os("AWS_TIMEOUT").is_none() {
        builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), TIMEOUT);
    }
    for (name, setting) in [
        ("access.key", Setting::AccessKeyId),
        ("secret.key", Setting::SecretAccessKey),
        ("session.token", Setting::Token),
        ("endpoint.region", Setting::Region),
    ] {
        if let Some(value) = property(name) {
            builder = builder.with_config(setting, value);
        }
    }
    // A login is taken whole, or the variables' session token would go along with another's key.
    if let Some((key_id, secret_key)) = property("access.key").zip(property("secret.key")) {
        builder =
            builder.with_credentials(Arc::new(StaticCredentialProvider::new(AwsCredential {
                key_id: key_id.to_owned(),
                secret_key: secret_key.to_owned(),
                token: property("session.token").map(str::to_owned),
            })));
    }
    if let Some(endpoint) = property("endpoint") {
        let scheme = match property("connection.ssl.enabled") {
            _ if endpoint.contains("://") => "",
            Some("false") => "http://",
            _ => "https://",
        };
        builder = builder.with_config(Setting::S3Endpoint, format!("{scheme}{endpoint}"));
    }
    // Loading the system's certificates takes longer than fetching a small object.
    let given = |setting| builder.get_config_value(&setting);
    let endpoint = given(Setting::S3Endpoint).or_else(|| given(Setting::Endpoint));
    let is_plain = endpoint.is_some_and(|it| it.starts_with("http://"))
        && given(Setting::AccessKeyId).is_some();
    match is_plain {
        true => builder.with_config(
            Setting::Client(ClientConfigKey::NoSystemCertificates),
            "true",
        ),
        false => builder,
    }
}

/// Adds `If-None-Match: *` to every request. The library has no other way to ask for that when it
/// completes an upload.
#[derive(Debug)]
pub struct IfAbsent;

impl HttpConnector for IfAbsent {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let mut headers = HeaderMap::new();
        headers.insert("if-none-match", HeaderValue::from_static("*"));
        ReqwestConnector::default().connect(&options.clone().with_default_headers(headers))
    }
}
