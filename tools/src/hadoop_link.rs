//! What a link named `hadoop`, `hdfs` or `mapred` needs besides the commands themselves.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use crate::console;

/// The release that `streaming` is held to.
const HADOOP_VERSION: &str = "3.4.2";

/// Under one of those names, takes the launcher's `--config DIR` out of `arguments` and obeys it,
/// and logs as Hadoop does. It must be called before any thread is started.
pub fn adapt(arguments: &mut Vec<OsString>) {
    let name = arguments.first().and_then(|it| Path::new(it).file_name());
    if !name.is_some_and(|name| name == "hadoop" || name == "hdfs" || name == "mapred") {
        return;
    }
    console::log_as_hadoop();
    if let [_, option, folder, ..] = &arguments[..]
        && option == "--config"
        && Path::new(folder).is_dir()
    {
        // SAFETY: the process has no other thread that could be reading the environment.
        unsafe { std::env::set_var("HADOOP_CONF_DIR", folder) };
        arguments.drain(1..3);
    }
}

/// Callers choose their flags by the number in the first line.
pub fn version() -> ExitCode {
    let own = env!("CARGO_PKG_VERSION");
    let text = format!("Hadoop {HADOOP_VERSION}\nThis is pipemill {own}, standing in for it\n");
    u8::from(std::io::stdout().write_all(text.as_bytes()).is_err()).into()
}
