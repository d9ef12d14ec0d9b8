//! Every stored format has a version. It is read first, since a later one may have fields that are unknown here.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
struct Versioned {
    format: u64,
}

pub fn require_format(found: u64, newest: u32) -> Result<()> {
    ensure!(found <= newest.into(), "format {found} needs a newer forklift");
    Ok(())
}

pub fn versioned_toml<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T> {
    require_format(toml::from_str::<Versioned>(text)?.format, newest)?;
    Ok(toml::from_str(text)?)
}

pub fn versioned_json<T: DeserializeOwned>(bytes: &[u8], newest: u32) -> Result<T> {
    require_format(serde_json::from_slice::<Versioned>(bytes)?.format, newest)?;
    Ok(serde_json::from_slice(bytes)?)
}
