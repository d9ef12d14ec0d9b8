//! Fetches a model's files from the Hugging Face hub.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;

use super::import::FILES;
use crate::tools;

/// curl's status for a `file:` address that leads nowhere.
const NO_SUCH_FILE: i32 = 37;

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
    let place = format!("{}/{name}/resolve/main", endpoint.trim_end_matches('/'));
    'lists: for files in FILES {
        for file in files {
            starting(file);
            let url = format!("{place}/{file}");
            if fetch(&url, headers.path(), &folder.path().join(file))
                .with_context(|| format!("cannot download {url}"))?
            {
                continue 'lists;
            }
        }
        bail!("cannot download {name}: there is no {} at {place}", files.join(" or "));
    }
    Ok(folder)
}

/// Returns whether there is such a file. Any other failure is an error, so that trying the next name does not hide it.
fn fetch(url: &str, headers: &Path, output: &Path) -> Result<bool> {
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--location", "--silent", "--show-error", "--remove-on-error", "--write-out", "%{http_code}"]);
    curl.args(["--header", &format!("@{}", headers.display()), "--url", url]).arg("--output").arg(output);
    let ran = tools::attempt(&mut curl)?;
    match (ran.status.code(), &*String::from_utf8_lossy(&ran.stdout)) {
        (Some(0), _) => Ok(true),
        (Some(NO_SUCH_FILE), _) | (_, "404") => Ok(false),
        (_, status @ ("401" | "403")) => {
            bail!(
                "access was refused (HTTP {status}); check the name, and set HF_TOKEN if the model is private or gated"
            )
        }
        _ => bail!("{}", String::from_utf8_lossy(&ran.stderr).trim_end()),
    }
}
