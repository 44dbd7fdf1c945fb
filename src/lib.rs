#![allow(dead_code, unused_imports)]
mod cost; mod json; mod model; mod problem; mod quantity; mod scenario; mod words;
pub fn tmp(b:&[u8]) { use json::Json; let d=json::Document::read(b).unwrap(); let s=scenario::read(&d.value).unwrap().scenario; let e=cost::estimate(&s); let m=e.memory();
eprintln!("{:?} {:?}", m.moment, m.peak);
println!("{}",Json::object([("parameters",Json::whole(e.weights.parameters)),("memory",Json::object([("held_bytes",Json::whole(m.held)),("peak_bytes",Json::whole(e.peak())),("layer_activation_bytes",Json::whole(m.layers_held)),("kv_cache_bytes",Json::whole(m.kv_cache))])),("flops",Json::object([("forward",Json::whole(e.forward.total())),("recompute",Json::whole(e.recompute.total())),("backward",Json::whole(e.backward))]))]).compact()); }
