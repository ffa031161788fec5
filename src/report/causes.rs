//! The causes that `blame` found, gathered across a variant's cases and put in words for every format.

use serde::Serialize;

use super::phrases::{self, grouped, name, plural, some_of};
use super::settling::of;
use crate::matching::{Edit, Line, Target, changed_lines};
use crate::score::{
    CaseResult, Cause, Divergence, GuiltyEdit, Passes, Standing, VariantResult, VariantScore,
};

/// How many characters of a long text are shown before its first change.
const BEFORE_CHANGE: usize = 40;

/// One cause, with all the cases that have it.
#[derive(Clone)]
pub struct Blamed<'a> {
    pub edits: &'a [GuiltyEdit],
    pub broken: Vec<(&'a CaseResult, &'a Cause)>,
    pub fixed: Vec<&'a CaseResult>,
}

#[derive(Serialize)]
pub struct CauseRow<'a> {
    pub edits: Vec<EditRow<'a>>,
    pub cases: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct EditRow<'a> {
    old: &'a str,
    new: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
}

/// The widest first. A cause counts only while its case fails the gate.
pub fn blamed<'a>(variant: &'a VariantResult, score: &VariantScore) -> Vec<Blamed<'a>> {
    let cases = variant.cases.iter().zip(&score.cases);
    let found = cases.flat_map(|(case, own)| {
        let counts = |cause: &&Cause| {
            if cause.is_gain { own.standing == Standing::Improved } else { score.is_failing(own) }
        };
        let causes = case.causes.iter().filter(counts);
        causes.map(move |cause| {
            (cause.edits.iter().map(|guilty| &guilty.edit).collect::<Vec<_>>(), (case, cause))
        })
    });
    let gather = |(_, all): (_, Vec<(&'a CaseResult, &'a Cause)>)| {
        let (fixed, broken): (Vec<_>, Vec<_>) = all.into_iter().partition(|(_, cause)| cause.is_gain);
        let edits = &broken.first()?.1.edits;
        Some(Blamed { edits, broken, fixed: fixed.into_iter().map(|(case, _)| case).collect() })
    };
    let mut all: Vec<_> = grouped(found).into_iter().filter_map(gather).collect();
    all.sort_by_key(|one| std::cmp::Reverse(one.broken.len()));
    all
}

impl<'a> Blamed<'a> {
    /// "this edit broke 3 cases"
    pub fn claim(&self) -> String {
        let cases = plural(self.broken.len(), "case");
        match self.edits.len() {
            1 => format!("this edit broke {cases}"),
            count => format!("these {count} edits broke {cases}, and only together"),
        }
    }

    pub fn cases(&self) -> String {
        some_of(self.broken.iter().map(|(case, _)| &case.name))
    }

    pub fn evidence(&self) -> String {
        let sum = |side: fn(&Cause) -> Passes| {
            of(self.broken.iter().fold(Passes::default(), |sum, (_, cause)| sum + side(cause)))
        };
        let (with, without) = (sum(|cause| cause.with), sum(|cause| cause.without));
        match self.edits.len() {
            1 => format!("{with} pass with the edit, {without} without it"),
            _ => format!("{with} pass with all these edits, {without} with one undone"),
        }
    }

    /// The first case with two traces that differ in this cause.
    pub fn divergence(&self) -> Option<(&'a CaseResult, &'a Divergence)> {
        self.broken.iter().find_map(|(case, cause)| Some((*case, cause.divergence.as_ref()?)))
    }

    /// What else there is to know before taking it back.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        let shared: Vec<_> = self
            .broken
            .iter()
            .filter(|(case, _)| case.causes.len() > 1)
            .map(|(case, _)| &case.name)
            .collect();
        let shared = (!shared.is_empty()).then(|| format!("Another edit also breaks {}.", some_of(shared)));
        let fixed = (!self.fixed.is_empty()).then(|| {
            let names = some_of(self.fixed.iter().map(|case| &case.name));
            format!("It also fixed {}: {names}.", plural(self.fixed.len(), "case"))
        });
        fixed.into_iter().chain(shared)
    }

    pub fn row(&self, name: impl Fn(&CaseResult) -> String) -> CauseRow<'a> {
        let row = |GuiltyEdit { edit, place, .. }: &'a GuiltyEdit| EditRow {
            old: &edit.old,
            new: &edit.new,
            file: place.as_ref().map(|place| &*place.file),
            line: place.as_ref().map(|place| place.line),
        };
        CauseRow {
            edits: self.edits.iter().map(row).collect(),
            cases: self.broken.iter().map(|(case, _)| name(case)).collect(),
        }
    }
}

/// "prompts/desk.md:4, a prompt"
pub fn heading(GuiltyEdit { edit, place, last_line, .. }: &GuiltyEdit) -> String {
    let what = match &edit.target {
        Target::Prompt | Target::PromptAgain(_) => "a prompt".into(),
        Target::Examples => "the examples".into(),
        Target::Tool { name: tool, part: None } => format!("the tool `{}`", name(tool)),
        Target::Tool { name: tool, part: Some(part) } => format!("the {} of `{}`", name(part), name(tool)),
        Target::Parameter(parameter) => format!("the parameter `{}`", name(parameter)),
        Target::Model => "the model".into(),
        Target::Endpoint => "the path or the headers".into(),
    };
    match place {
        Some(place) => {
            let to = last_line.filter(|last| *last > place.line).map(|last| format!("-{last}"));
            format!(
                "{}:{}{}, {what}",
                phrases::verbatim(&place.file, 240),
                place.line,
                to.unwrap_or_default()
            )
        }
        None => what,
    }
}

pub fn parting(case: &CaseResult, divergence: &Divergence) -> String {
    format!("{} first acts differently in round {}", name(&case.name), divergence.round)
}

/// The edit as a diff, numbered as in its file.
pub fn lines(GuiltyEdit { edit, place, .. }: &GuiltyEdit) -> Vec<Line> {
    let mut lines = changed_lines(&edit.old, &edit.new);
    // They are numbered within the edit, and the place is that of its first change.
    let first = lines.iter().map(|line| line.number).min().unwrap_or(1);
    for line in &mut lines {
        line.number = place.as_ref().map_or(line.number, |place| place.line as usize + line.number - first);
    }
    lines
}

/// The edit on one line.
pub fn change(Edit { old, new, .. }: &Edit) -> String {
    let is_moved = old == new;
    // In a long text, such as a schema, the change may lie past what is shown.
    let same = old.chars().zip(new.chars()).take_while(|(old, new)| old == new).count();
    let skipped = if is_moved || same <= 2 * BEFORE_CHANGE { 0 } else { same - BEFORE_CHANGE };
    let [old, new] = [old, new].map(|text| {
        let shown: String =
            (skipped > 0).then_some('…').into_iter().chain(text.chars().skip(skipped)).collect();
        phrases::verbatim(&shown, 200)
    });
    match (&*old, &*new) {
        ("", "") => "changed only blank space".into(),
        _ if is_moved => format!("moved \"{new}\", or changed the space around it"),
        ("", _) => format!("added \"{new}\""),
        (_, "") => format!("removed \"{old}\""),
        _ => format!("\"{old}\" became \"{new}\""),
    }
}

/// A line for each edit that broke the case.
pub fn of_case(case: &CaseResult) -> impl Iterator<Item = String> {
    let edits = case.causes.iter().filter(|cause| !cause.is_gain).flat_map(|cause| &cause.edits);
    edits.map(|guilty| format!("cause: {}: {}", heading(guilty), change(&guilty.edit)))
}
