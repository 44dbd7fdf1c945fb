//! The runs in fixtures/reference/virtual-gpu.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::records::{parsed, run};
use crate::scenarios::{figure, items};

pub struct Case {
    pub name: String,
    /// The command's arguments and its input.
    arguments: Vec<String>,
    input: String,
    pub gpu: String,
    pub gpus: f64,
    pub measured: Value,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/reference/virtual-gpu")
}

pub fn trainers() -> Vec<Case> {
    let mut folders: Vec<PathBuf> = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.sort();
    let case = |folder: PathBuf| {
        let case = parsed(&fs::read_to_string(folder.join("case.json")).ok()?);
        let files = items(&case["files"]).iter().map(|file| folder.join(file.as_str().unwrap()).display().to_string());
        // What the files do not say, such as the images in a sample.
        let given = case["given"].as_array().into_iter().flatten().map(|word| word.as_str().unwrap().to_owned());
        Some(Case {
            name: folder.file_name()?.display().to_string(),
            arguments: files.chain(given).collect(),
            input: String::new(),
            gpu: case["gpu"].as_str()?.into(),
            gpus: figure(&case, "gpus"),
            measured: case["measured"].clone(),
        })
    };
    folders.into_iter().filter_map(case).collect()
}

pub fn scripts(file: &str) -> Vec<Case> {
    let case = |line: Value| Case {
        name: line["scenario"].to_string(),
        arguments: vec!["-".into()],
        input: line["scenario"].to_string(),
        gpu: line["scenario"]["gpu"].as_str().unwrap().into(),
        gpus: 1.0,
        measured: line["measured"].clone(),
    };
    lines(file).into_iter().map(case).collect()
}

pub fn lines(file: &str) -> Vec<Value> {
    fs::read_to_string(folder().join(file)).unwrap().lines().map(parsed).collect()
}

impl Case {
    pub fn on(&self, gpu: &str) -> Value {
        let gpus = self.gpus.to_string();
        let flags = ["estimate", "--json", "--gpu", gpu, "--gpus", &gpus];
        let arguments: Vec<&str> = flags.into_iter().chain(self.arguments.iter().map(String::as_str)).collect();
        parsed(&run(&arguments, &self.input).stdout)
    }
}
