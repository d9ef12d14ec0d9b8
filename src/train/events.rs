//! Loss, speed and accuracy, in a file that TensorBoard reads: protocol buffers, each framed by its length and checksums.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use prost::Message;

use super::Progress;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(uint64, tag = "2")]
    step: u64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    #[prost(float, optional, tag = "2")]
    value: Option<f32>,
}

pub struct Events(File);

impl Events {
    /// TensorBoard joins the files of a run that was resumed, in the order of their names.
    pub fn create(folder: &Path) -> Result<Events> {
        let path = folder.join(format!("events.out.tfevents.{:.3}.forklift", now()));
        let mut events = Events(File::create(&path).with_context(|| format!("cannot write {}", path.display()))?);
        events.write(&Event { wall_time: now(), file_version: Some("brain.Event:2".into()), ..Event::default() })?;
        Ok(events)
    }

    pub fn record(&mut self, progress: &Progress) -> Result<()> {
        let counts = progress
            .validation
            .iter()
            .flat_map(|found| [("exact/trained", found.trained), ("exact/held-out", found.held_out)]);
        let shares =
            counts.filter(|(_, count)| count.1 > 0).map(|(tag, (right, all))| (tag, right as f32 / all as f32));
        let scalars = [
            ("loss", progress.loss),
            ("processor seconds", progress.seconds as f32),
            ("tokens per second", progress.tokens_per_second as f32),
        ]
        .into_iter()
        .chain(shares)
        .chain(progress.validation.iter().filter_map(|found| Some(("held-out loss", found.held_out_loss?))));
        let values = scalars.map(|(tag, value)| Scalar { tag: tag.into(), value: Some(value) }).collect();
        self.write(&Event {
            wall_time: now(),
            step: progress.step,
            file_version: None,
            summary: Some(Summary { values }),
        })
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        let checksum = |bytes: &[u8]| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
        let message = event.encode_to_vec();
        let length = (message.len() as u64).to_le_bytes();
        self.0
            .write_all(&[&length[..], &checksum(&length), &message, &checksum(&message)].concat())
            .context("cannot write the events")
    }
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
