//! The variables that a script sets itself.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::words::{Assignment, Word, is_flag};

/// A variable may be set from others, but not without end.
const LONGEST_VALUE: usize = 2000;
const MOST_WORDS: usize = 4000;

/// `$A`, `${A}`, `${A[@]}`, `${A:-default}` or cmd's `%A%`.
static USE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?<bare>\w+)|\$\{(?<braced>\w+)(?:\[[@*]\])?(?::?[-=](?<default>[^}]*))?\}|%(?<cmd>\w+)%")
        .expect("a valid pattern")
});
static PRODUCT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\$\((?:\(([\w$ {}*/]+)\)|expr ([\w$ {}*/\\]+))\)$").expect("a valid pattern"));

/// None for one that is set to several values, as in the branches of an `if`.
#[derive(Default)]
pub struct Variables(HashMap<String, Option<Vec<Word>>>);

impl Variables {
    pub fn of(assignments: &[Assignment]) -> Self {
        let mut variables = Self::default();
        for Assignment { name, words, adds } in assignments {
            let builds_on_it =
                words.iter().flat_map(|word| USE.captures(&word.text)).any(|found| used(&found) == name.text);
            let new = variables.filled(words);
            let texts = |words: &[Word]| words.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
            let value = match variables.0.remove(&name.text) {
                Some(Some(old)) if *adds => Some([old, new].concat()),
                Some(old) if !builds_on_it => {
                    old.filter(|old| texts(old) == texts(&new) || texts(old).concat().is_empty()).map(|_| new)
                }
                _ => Some(new),
            };
            variables.0.insert(name.text.clone(), value.filter(|words| words.len() <= MOST_WORDS));
        }
        variables
    }

    pub fn get(&self, name: &str) -> Option<&[Word]> {
        self.0.get(name)?.as_deref()
    }

    /// A list of flags brings its own words. Any other value takes the place of its variable.
    pub fn filled(&self, words: &[Word]) -> Vec<Word> {
        let of_word = |word: &Word| {
            let whole = USE.captures(&word.text).filter(|found| found[0].len() == word.text.len());
            match whole.and_then(|found| self.get(used(&found))) {
                Some(list) if list.len() != 1 || is_flag(&list[0].text) => list.to_vec(),
                _ => vec![Word { text: self.within(&word.text), span: word.span.clone() }],
            }
        };
        words
            .iter()
            .flat_map(of_word)
            .filter(|word| !word.text.is_empty() || !word.span.is_empty())
            .take(MOST_WORDS + 1)
            .collect()
    }

    fn within(&self, text: &str) -> String {
        let value = |found: &Captures| match (self.0.get(used(found)), found.name("default")) {
            (Some(Some(words)), _) if words.len() == 1 => words[0].text.clone(),
            (None, Some(default)) => default.as_str().trim_matches(['"', '\'']).into(),
            _ => found[0].into(),
        };
        let filled = self.product(text).unwrap_or_else(|| USE.replace_all(text, value).into());
        if filled.len() <= LONGEST_VALUE { filled } else { text.into() }
    }

    /// `$((A * B / C))` or `$(expr A / B)`, which is how scripts derive their batch sizes.
    fn product(&self, text: &str) -> Option<String> {
        let terms = PRODUCT.captures(text)?.iter().skip(1).flatten().next()?.as_str();
        let number = |term: &str| {
            let name = term.trim_matches([' ', '$', '{', '}', '*', '/', '\\']);
            self.get(name).and_then(<[Word]>::first).map_or(name, |word| &word.text).parse::<u64>().ok()
        };
        let mut result = 1u64;
        for (operator, term) in
            "*".chars().chain(terms.matches(['*', '/']).flat_map(str::chars)).zip(terms.split(['*', '/']))
        {
            result =
                if operator == '*' { result.checked_mul(number(term)?)? } else { result.checked_div(number(term)?)? };
        }
        Some(result.to_string())
    }
}

fn used<'a>(found: &Captures<'a>) -> &'a str {
    ["bare", "braced", "cmd"].into_iter().find_map(|group| found.name(group)).map_or("", |name| name.as_str())
}

/// Whether a word still refers to something that the text does not give.
pub fn is_open(word: &str) -> bool {
    word.contains(['$', '`']) || USE.is_match(word)
}

/// The same, for what by its name holds flags.
pub fn is_open_list(word: &str) -> bool {
    let name =
        word.trim_start_matches(['$', '{', '%']).split(['}', '[', '%']).next().unwrap_or_default().to_uppercase();
    is_open(word)
        && (["@", "*"].contains(&&name[..])
            || ["ARGS", "FLAGS", "OPTS", "OPTIONS"].iter().any(|end| name.ends_with(end)))
}
