//! A program's log often repeats its settings. Those count where nothing else gives them, and give way to its own files.

use super::file::Content;
use super::run::Run;
use super::run_file::RunFile;

impl RunFile {
    /// Whether it has the form in which a program prints its settings: JSON, or a call with no script around it.
    pub fn may_be_echo(&self) -> bool {
        match self {
            Self::Trainer(own) => {
                own.file.text.trim_start().starts_with('{')
                    || own.file.is_script() && !own.file.text.contains("import ")
            }
            Self::Config { .. } => true,
            _ => false,
        }
    }

    /// Whether it tells how a run went.
    pub fn is_outcome(&self) -> bool {
        matches!(self, Self::Error { .. } | Self::Measured { .. })
    }

    /// The Hub id or the path that it names.
    pub fn named_model(&self) -> Option<String> {
        Run::default().with_file(self.clone()).gather().named_model
    }
}

impl Run {
    /// Takes out of each log what the run's files, or other files that come with it, say already. The settings of
    /// another model stay, since that log is of another run.
    pub(crate) fn drop_echoes<'a>(&self, contents: impl Iterator<Item = &'a mut Content>) {
        let parts = contents.filter_map(|content| if let Content::OfRun(parts) = content { Some(parts) } else { None });
        let (logs, others): (Vec<_>, Vec<_>) = parts.partition(|parts| parts.iter().any(RunFile::is_outcome));
        let mut known: Vec<RunFile> = self.files.iter().map(|file| RunFile::clone(file)).collect();
        known.extend(others.into_iter().flat_map(|parts| parts.clone()));
        for parts in logs {
            let repeats = |part: &RunFile, known: &RunFile| {
                known.clashes_with(part)
                    && known.named_model().zip(part.named_model()).is_none_or(|(one, other)| one == other)
            };
            parts.retain(|part| !(part.may_be_echo() && known.iter().any(|known| repeats(part, known))));
            known.extend(parts.clone());
        }
    }
}
