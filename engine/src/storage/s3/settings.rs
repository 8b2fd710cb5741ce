//! A bucket's client, from the `AWS_` variables and Hadoop's `fs.s3a.` properties.

use std::time::Duration;

use hadoop_native::config::Configuration;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};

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
    // It fails only where the program has chosen a provider already.
    #[expect(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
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
    if let Some(endpoint) = property("endpoint") {
        let scheme = match property("connection.ssl.enabled") {
            _ if endpoint.contains("://") => "",
            Some("false") => "http://",
            _ => "https://",
        };
        builder = builder.with_config(Setting::S3Endpoint, format!("{scheme}{endpoint}"));
    }
    builder
}
