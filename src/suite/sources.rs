//! The files that make up a suite: reading them, and pointing into them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use flate2::read::MultiGzDecoder;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::SuiteError;
use super::error::masked;
use super::layout::{relative_to, shown, tidy, unreadable};
use crate::chat::{Digest, excerpt};
use crate::check::Place;
use crate::yaml::{self, Authored, Brief, Literal, Node, Problem, Result, Span, Spanned};

pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// Text, written in place or kept in a file.
pub type Text = Spanned<Brief<String, FileReference>>;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileReference {
    /// A path, relative to the file that names it.
    pub file: Authored,
}

/// Any value, or `{ file: path }`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "$Each")]
#[schemars(with = "Value", inline, description = "")]
pub struct Payload {
    pub span: Span,
    literal: Literal,
    reference: MaybeFile,
}

/// Holds something only for a map whose one key is `file`.
#[derive(Deserialize)]
#[serde(rename = "$MaybeFile")]
struct MaybeFile(Option<FileReference>);

struct Source {
    path: PathBuf,
    label: Arc<str>,
    text: String,
    line_starts: Vec<usize>,
}

pub struct Sources {
    /// The folder that holds `suites/`.
    pub root: PathBuf,
    files: Vec<Source>,
    texts: HashMap<PathBuf, (String, Digest)>,
    named: Digest,
    /// Every path that the suite has named, whether or not it could be read.
    resolved: RefCell<HashSet<PathBuf>>,
    /// A case and its checks often share a line, and a dataset's rows share all of theirs.
    last_place: Option<(u32, Place)>,
    /// Cases that do not mention this name are left out.
    pub only_case: Option<String>,
    pub datasets: Vec<PathBuf>,
}

/// A file's text with `\n` for every line end, so that each checkout reads the same.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    TextFile::open(path)?.read_more(&mut text, u64::MAX)?;
    Ok(text)
}

/// How a dataset's text is stored.
#[derive(Clone, Copy)]
pub struct Storage {
    pub is_gzip: bool,
    /// Without one, it is UTF-8, or what a byte order mark says.
    pub encoding: Option<&'static Encoding>,
    pub max_bytes: u64,
    /// What to do about text that is not in that encoding.
    pub remedy: &'static str,
}

type Decoder = DecodeReaderBytes<Box<dyn Read>, Vec<u8>>;

/// Gives what [`read_text`] does, a piece at a time.
pub struct TextFile<'a> {
    path: &'a Path,
    size: u64,
    storage: Storage,
    decoded: BufReader<Take<Decoder>>,
}

pub fn over_limit(bytes: u64) -> io::Error {
    io::Error::other(format!("it is over the limit of {} MB", bytes >> 20))
}

impl<'a> TextFile<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        Self::stored(
            path,
            Storage { is_gzip: false, encoding: None, max_bytes: MAX_FILE_BYTES, remedy: "save it as UTF-8" },
        )
    }

    pub fn stored(path: &'a Path, storage: Storage) -> Result<Self> {
        let Storage { is_gzip, encoding, max_bytes, .. } = storage;
        let bytes = || -> io::Result<Box<dyn Read>> {
            Ok(if is_gzip {
                Box::new(MultiGzDecoder::new(File::open(path)?))
            } else {
                Box::new(File::open(path)?)
            })
        };
        let open = || {
            // It is measured first, so that no case is made of a file that is too large or is cut off.
            let size = if is_gzip {
                io::copy(&mut bytes()?.take(max_bytes + 1), &mut io::sink())?
            } else {
                path.metadata()?.len()
            };
            if size > max_bytes {
                return Err(over_limit(max_bytes));
            }
            let encoding = encoding.filter(|encoding| *encoding != UTF_8);
            if encoding.is_some() && starts_as_utf8(bytes()?)? {
                return Err(io::Error::other("it is UTF-8 text; take `encoding` away"));
            }
            let mut builder = DecodeReaderBytesBuilder::new();
            let decoder = builder.encoding(encoding).utf8_passthru(true).strip_bom(true).build(bytes()?);
            let storage = Storage { encoding, ..storage };
            Ok(Self { path, size, storage, decoded: BufReader::new(decoder.take(max_bytes + 1)) })
        };
        open().map_err(|error| unreadable(path, &error))
    }

    /// Adds about this many bytes to `text`, up to the end of a line. Tells whether more is left.
    pub fn read_more(&mut self, text: &mut String, bytes: u64) -> Result<bool> {
        let mut read = || {
            let mut piece = Vec::with_capacity(self.size.min(bytes).min(MAX_FILE_BYTES) as usize);
            (&mut self.decoded).take(bytes).read_to_end(&mut piece)?;
            self.decoded.read_until(b'\n', &mut piece)?;
            if self.decoded.get_ref().limit() == 0 {
                return Err(over_limit(self.storage.max_bytes));
            }
            // A decoder puts U+FFFD for what it cannot read.
            let Storage { encoding, remedy, .. } = self.storage;
            let is_text =
                |piece: &String| !piece.contains('\0') && (encoding.is_none() || !piece.contains('\u{fffd}'));
            let piece = String::from_utf8(piece).ok().filter(is_text).ok_or_else(|| {
                io::Error::other(format!("it is not {} text; {remedy}", encoding.unwrap_or(UTF_8).name()))
            })?;
            let piece =
                if piece.contains('\r') { piece.replace("\r\n", "\n").replace('\r', "\n") } else { piece };
            if text.is_empty() {
                *text = piece
            } else {
                *text += &piece
            }
            Ok(!self.decoded.fill_buf()?.is_empty())
        };
        read().map_err(|error| unreadable(self.path, &error))
    }
}

/// Most encodings would read such text without an error, as other letters.
fn starts_as_utf8(bytes: impl Read) -> io::Result<bool> {
    const START_BYTES: usize = 1 << 20;
    let mut start = Vec::new();
    bytes.take(START_BYTES as u64).read_to_end(&mut start)?;
    let is_cut = |error: std::str::Utf8Error| error.error_len().is_none() && start.len() == START_BYTES;
    Ok(!start.is_ascii() && std::str::from_utf8(&start).err().is_none_or(is_cut))
}

impl Source {
    fn line(&self, number: u32) -> &str {
        let start =
            self.line_starts.get((number as usize).saturating_sub(1)).copied().unwrap_or(self.text.len());
        let end = self.line_starts.get(number as usize).map_or(self.text.len(), |next| next - 1);
        &self.text[start..end.max(start)]
    }
}

impl Sources {
    pub fn new(root: PathBuf) -> Self {
        let (files, texts, named, resolved, last_place, only_case, datasets) = Default::default();
        Self { root, files, texts, named, resolved, last_place, only_case, datasets }
    }

    pub fn parse(&mut self, path: &Path) -> Result<Node> {
        let text = read_text(path)?;
        let Some(name) = &self.only_case else { return self.parse_text(path, text) };
        let finder = memchr::memmem::Finder::new(name);
        let may_matter = |case: &str| {
            let ends_word =
                |at: usize| !case[at + name.len()..].starts_with(|next: char| next.is_ascii_digit());
            // Another case may hold an anchor that this one uses.
            finder.find_iter(case.as_bytes()).any(ends_word) || case.contains('&') || case.contains("dataset")
        };
        self.parse_text(path, yaml::skim(&text, "cases", may_matter))
    }

    /// For text that stands for the file at `path`, and whose own paths start from there.
    pub fn parse_text(&mut self, path: &Path, text: String) -> Result<Node> {
        let root = yaml::parse(&text, self.files.len() as u32);
        let line_starts =
            [0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
        let label = relative_to(&self.root, path).into();
        self.files.push(Source { path: path.into(), label, line_starts: line_starts.collect(), text });
        root
    }

    /// Every file that has been read.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.files.iter().map(|file| &file.path).chain(self.texts.keys()).cloned().collect()
    }

    /// The folder of the file that holds `span`.
    pub fn folder(&self, span: Span) -> &Path {
        self.files[span.file as usize].path.parent().unwrap_or(&self.root)
    }

    /// The file that the path `written` at `span` names.
    pub fn resolve(&self, span: Span, written: &str) -> PathBuf {
        let path = tidy(&self.folder(span).join(written));
        self.resolved.borrow_mut().insert(path.clone());
        path
    }

    pub fn into_resolved(self) -> Vec<PathBuf> {
        self.resolved.into_inner().into_iter().collect()
    }

    fn file(&mut self, span: Span, reference: &FileReference) -> Result<&str> {
        let path = self.resolve(span, &reference.file.0);
        if !self.texts.contains_key(&path) {
            let text = read_text(&path).map_err(|problem| problem.or_at(span))?;
            let digest = Digest::of(&text);
            self.texts.insert(path.clone(), (text, digest));
        }
        let (text, digest) = &self.texts[&path];
        self.named = self.named.then(*digest);
        Ok(text)
    }

    /// Counts files that were read elsewhere towards [`Self::take_digest`].
    pub fn note(&mut self, files: Digest) {
        self.named = self.named.then(files);
    }

    /// Stands for the files named since the last call, so that an edit to one is a change of check.
    pub fn take_digest(&mut self) -> Digest {
        std::mem::take(&mut self.named)
    }

    pub fn text(&mut self, text: Text) -> Result<String> {
        match text.value {
            Brief::Short(inline) => Ok(inline),
            Brief::Full(reference) => self.file(text.span, &reference).map(str::to_owned),
        }
    }

    pub fn payload(&mut self, payload: Payload) -> Result<String> {
        match payload.reference.0 {
            Some(reference) => self.file(payload.span, &reference).map(str::to_owned),
            None => Ok(payload.literal.text),
        }
    }

    /// A JSON Schema, written in place or kept in a JSON file.
    pub fn schema(&mut self, payload: Payload) -> Result<Map<String, Value>> {
        let span = payload.span;
        let schema = serde_json::from_str(&self.payload(payload)?);
        schema.map_err(|error| span.problem(format!("expected a JSON Schema, which is a map: {error}")))
    }

    pub fn place(&mut self, span: Span) -> Place {
        if let Some((file, place)) = &self.last_place
            && (*file, place.line) == (span.file, span.line)
        {
            return place.clone();
        }
        let source = &self.files[span.file as usize];
        let text = excerpt(source.line(span.line).trim(), 120).into();
        let place = Place { file: Arc::clone(&source.label), line: span.line, text };
        self.last_place = Some((span.file, place.clone()));
        place
    }

    /// `file:line`, for a message that mentions a second place.
    pub fn mention(&self, span: Span) -> String {
        format!("{}:{}", shown(&self.files[span.file as usize].path).display(), span.line)
    }

    /// The problem with its place and the line that it is on.
    pub fn explain(&self, problem: Problem) -> SuiteError {
        let Some(span) = problem.span else { return problem.into() };
        let line = &*masked(self.files[span.file as usize].line(span.line));
        let start = line.char_indices().nth(span.column as usize - 1).map_or(line.len(), |(at, _)| at);
        let marker = AnnotationKind::Primary.span(start..start);
        let snippet = Snippet::source(line).line_start(span.line as usize).annotation(marker);
        let picture = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        SuiteError::new(&format!("{}:{}: {problem}\n{picture}", self.mention(span), span.column))
    }
}
