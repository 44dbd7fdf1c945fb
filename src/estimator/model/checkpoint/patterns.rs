//! A `quantization_config`'s lists of modules: names, parts of names, wildcards and regular expressions.

use regex::{Regex, RegexBuilder};

use crate::common::words::quoted;

/// Each is tried on every layer's modules, and names are not.
const MOST_EXPRESSIONS: usize = 64;
const MOST_EXPRESSION_BYTES: usize = 20_000;
/// Those that name no one layer.
const MOST_GENERAL_NAMES: usize = 512;

/// What checkpoints call the same modules, and the spelling that `modules` has.
const SPELLINGS: [(&str, &str); 11] = [
    ("language_model\\.", ""),
    ("language_model.", ""),
    ("backbone", "model"),
    ("model.model.", "model."),
    ("block_sparse_moe", "mlp"),
    ("feed_forward", "mlp"),
    (".ffn.", ".mlp."),
    (".attn.", ".self_attn."),
    ("shared_experts", "shared_expert"),
    (".w2", ".down_proj"),
    (".w3", ".up_proj"),
];

/// Patterns, each with what it says of the modules that it matches.
pub struct Patterns<T> {
    /// For each layer, the names that start with it; and last, all the others.
    names: Vec<Vec<(String, T)>>,
    expressions: Vec<(Regex, T)>,
}

impl<T: Copy> Patterns<T> {
    pub fn new(layers: usize) -> Self {
        Self { names: vec![Vec::new(); layers + 1], expressions: Vec::new() }
    }

    pub fn add(&mut self, pattern: &str, meaning: T) -> Result<(), String> {
        // The first expert stands for them all.
        let expert = pattern.split_once("experts.").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
        if expert.is_some_and(|number| number > 0) {
            return Ok(());
        }
        let spelt = SPELLINGS.iter().fold(pattern.to_owned(), |pattern, (theirs, ours)| pattern.replace(theirs, ours));
        if let Some(expression) = spelt.strip_prefix("re:") {
            return self.add_expression(expression, meaning);
        }
        // A name stands for everything under it, so a wildcard at either end says no more.
        let name = spelt.trim_start_matches("*.").trim_end_matches(['*', '.']);
        if name.ends_with('_') || name.split('.').any(|part| part.len() > 1 && part.contains('*')) {
            return self.add_expression(&spelt.replace('.', "\\.").replace('*', ".*"), meaning);
        }
        let general = self.names.len() - 1;
        match layer_of(name) {
            Some(layer) if layer >= general => {}
            Some(layer) => self.names[layer].push((name.into(), meaning)),
            None if name.contains("vis") || name.contains("audio") => {}
            None if self.names[general].len() < MOST_GENERAL_NAMES => self.names[general].push((name.into(), meaning)),
            None => return Err(format!("it has more than {MOST_GENERAL_NAMES} names that are of no one layer")),
        }
        Ok(())
    }

    fn add_expression(&mut self, expression: &str, meaning: T) -> Result<(), String> {
        if self.expressions.len() == MOST_EXPRESSIONS {
            return Err(format!("it has more than {MOST_EXPRESSIONS} regular expressions"));
        }
        let built = RegexBuilder::new(&format!("^(?:{expression})")).size_limit(MOST_EXPRESSION_BYTES).build();
        let regex = built.map_err(|_| format!("we cannot read its regular expression {}", quoted(expression)))?;
        self.expressions.push((regex, meaning));
        Ok(())
    }

    /// What the first pattern says that matches, with the most particular kinds tried first.
    pub fn find(&self, module: &str) -> Option<T> {
        let own = layer_of(module).map(|layer| &self.names[layer]);
        let mut names = own.into_iter().chain(self.names.last()).flatten();
        let parts: Vec<&str> = module.split('.').collect();
        let is_within = |name: &str| {
            let is_here =
                |window: &[&str]| name.split('.').zip(window).all(|(wanted, part)| wanted == "*" || wanted == *part);
            parts.windows(name.split('.').count()).any(is_here)
        };
        let named = names.find(|(name, _)| is_within(name)).map(|(_, meaning)| *meaning);
        named.or_else(|| self.expressions.iter().find(|(regex, _)| regex.is_match(module)).map(|(_, meaning)| *meaning))
    }

    /// Whether two layers of one kind may get different answers.
    pub fn tells_layers_apart(&self) -> bool {
        let has_number = |pattern: &str| pattern.contains(|c: char| c.is_ascii_digit()) || pattern.contains("\\d");
        let mut names = self.names.iter().flatten().map(|(name, _)| name.as_str());
        names.any(has_number) || self.expressions.iter().any(|(regex, _)| has_number(regex.as_str()))
    }
}

fn layer_of(name: &str) -> Option<usize> {
    name.strip_prefix("model.").unwrap_or(name).strip_prefix("layers.")?.split('.').next()?.parse().ok()
}
