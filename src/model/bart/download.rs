//! Fetches a model's files from the Hugging Face hub.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::import::FILES;
use crate::tools;

/// `starting` is told the name of each file.
pub fn download(source: &Path, starting: impl Fn(&str)) -> Result<tempfile::TempDir> {
    let (name, folder) = (source.display().to_string(), tempfile::tempdir()?);
    let is_name = Regex::new(r"^\w[\w.-]*/\w[\w.-]*$").expect("valid").is_match(&name);
    ensure!(is_name, "{name} is neither a folder nor a model's name, such as facebook/bart-base");
    let endpoint = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    // On the command line, other users could read the token.
    let headers = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &headers,
        std::env::var("HF_TOKEN").map_or(String::new(), |token| format!("Authorization: Bearer {token}\n")),
    )?;
    let fetch = |file: &str| {
        let (mut curl, url) =
            (Command::new("curl"), format!("{}/{name}/resolve/main/{file}", endpoint.trim_end_matches('/')));
        curl.args([
            "--fail",
            "--location",
            "--silent",
            "--show-error",
            "--remove-on-error",
            "--header",
            &format!("@{}", headers.path().display()),
        ]);
        tools::run(curl.arg("--output").arg(folder.path().join(file)).args(["--url", &url]))
            .with_context(|| format!("cannot download {url}"))
    };
    for files in FILES {
        starting(files[0]);
        files[1..].iter().fold(fetch(files[0]), |found, other| found.or_else(|error| fetch(other).or(Err(error))))?;
    }
    Ok(folder)
}
