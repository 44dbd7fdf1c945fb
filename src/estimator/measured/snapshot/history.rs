//! What a snapshot's pickle holds of one GPU. The keys are those that `torch.cuda.memory._snapshot` documents.

use crate::common::pickle::Value;

/// A file at the size limit has fewer, unless it refers to the same ones again and again.
const MOST_EVENTS: usize = 8_000_000;
const MOST_BLOCKS: usize = 1_000_000;
const MOST_FRAMES: usize = 256;
const MOST_GPUS: usize = 64;
/// 64 TiB. A larger size is damage, and sums of such sizes could overflow.
const MOST_SIZE: u64 = 1 << 46;
/// The longest name or path that is read.
const MOST_TEXT: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Allocate,
    /// The tensor is gone, though another stream may still use its block.
    Free,
    /// The block can be used again.
    Release,
    Reserve,
    Return,
    OutOfMemory,
    Other,
}

#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub action: Action,
    pub address: u64,
    /// For a block, what was asked for.
    pub bytes: u64,
    pub microseconds: i64,
    pub frames: Option<Value<'a>>,
}

/// A block that is alive when the snapshot is taken.
pub struct FinalBlock {
    pub address: u64,
    pub requested_bytes: u64,
    pub bytes: u64,
}

pub struct History<'a> {
    pub events: Vec<Event<'a>>,
    pub final_blocks: Vec<FinalBlock>,
    /// The address and the size of each.
    pub final_segments: Vec<(u64, u64)>,
    /// When an optimizer's step starts (true) or ends, in microseconds.
    pub optimizer_marks: Vec<(i64, bool)>,
    pub is_expandable: bool,
    /// `roundup_power2_divisions`, for sizes from 1 MiB, 2 MiB, 4 MiB and so on.
    pub divisions: Vec<u64>,
}

fn number(value: Value, key: &str) -> Option<u64> {
    value.get(key)?.integer()?.try_into().ok()
}

fn size(value: Value, key: &str) -> Option<u64> {
    number(value, key).filter(|&bytes| bytes < MOST_SIZE)
}

fn list<'a>(value: Value<'a>, key: &str) -> impl Iterator<Item = Value<'a>> + Clone + use<'a> {
    value.get(key).map(Value::items).into_iter().flatten()
}

impl<'a> History<'a> {
    /// Of the GPU with the most events. None if it is no snapshot.
    pub fn of(snapshot: Value<'a>) -> Option<Self> {
        snapshot.get("segments")?;
        let traces = list(snapshot, "device_traces").take(MOST_GPUS).enumerate();
        let (device, trace) = traces.max_by_key(|(_, trace)| trace.items().len()).unzip();
        let is_own = |value: &Value| number(*value, "device").is_none_or(|own| Some(own as usize) == device);
        let segments = || list(snapshot, "segments").take(MOST_BLOCKS).filter(is_own);
        let blocks = segments().flat_map(|segment| list(segment, "blocks")).take(MOST_BLOCKS);
        let span = |segment| number(segment, "address").zip(size(segment, "total_size"));
        let settings = snapshot.get("allocator_settings");
        let divisions = settings.and_then(|settings| settings.get("roundup_power2_divisions"));
        let count = |(_, count): (Value, Value)| count.integer().unwrap_or(0).clamp(0, 1024) as u64;
        Some(Self {
            events: trace.into_iter().flat_map(Value::items).take(MOST_EVENTS).map(Event::of).collect(),
            final_blocks: blocks.filter_map(FinalBlock::of).collect(),
            final_segments: segments().filter_map(span).collect(),
            optimizer_marks: list(snapshot, "external_annotations")
                .take(MOST_EVENTS)
                .filter_map(optimizer_mark)
                .collect(),
            is_expandable: settings.and_then(|settings| number(settings, "expandable_segments")) == Some(1),
            divisions: divisions.into_iter().flat_map(Value::members).map(count).collect(),
        })
    }
}

fn optimizer_mark(annotation: Value) -> Option<(i64, bool)> {
    annotation.get("name")?.text(MOST_TEXT).filter(|name| name.starts_with("Optimizer.step#"))?;
    Some((annotation.get("time_us")?.integer()?, annotation.get("stage")?.is_text("START")))
}

impl FinalBlock {
    fn of(block: Value) -> Option<Self> {
        block.get("state").filter(|state| state.is_text("active_allocated"))?;
        let bytes = size(block, "size")?;
        Some(Self {
            address: number(block, "address")?,
            requested_bytes: size(block, "requested_size").unwrap_or(bytes),
            bytes,
        })
    }
}

impl<'a> Event<'a> {
    fn of(event: Value<'a>) -> Self {
        let action = match event.get("action").and_then(|action| action.text(MOST_TEXT)) {
            Some("alloc") => Action::Allocate,
            Some("free_requested") => Action::Free,
            Some("free_completed") => Action::Release,
            Some("segment_alloc" | "segment_map") => Action::Reserve,
            Some("segment_free" | "segment_unmap") => Action::Return,
            Some("oom") => Action::OutOfMemory,
            _ => Action::Other,
        };
        Self {
            action,
            address: number(event, "addr").unwrap_or(0),
            bytes: size(event, "size").unwrap_or(0),
            microseconds: event.get("time_us").and_then(Value::integer).unwrap_or(0),
            frames: event.get("frames").filter(|frames| frames.items().len() > 0),
        }
    }

    /// The innermost Python frame outside PyTorch, as `forward in transformers/modeling_llama.py:501`. It names no
    /// folder but an installed package's.
    pub fn origin(&self) -> Option<String> {
        self.frames?.items().take(MOST_FRAMES).find_map(|frame| {
            let path = frame.get("filename")?.text(MOST_TEXT)?.replace('\\', "/");
            let file = path.rsplit('/').next().filter(|file| file.ends_with(".py") && !path.contains("/torch/"))?;
            let package = path.split_once("-packages/").and_then(|(_, rest)| rest.split_once('/'));
            let package = package.map_or(String::new(), |(name, _)| format!("{name}/"));
            Some(format!("{} in {package}{file}:{}", frame.get("name")?.text(MOST_TEXT)?, number(frame, "line")?))
        })
    }
}
