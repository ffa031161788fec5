//! Reads one file's records, and says what is wrong with those that cannot be read.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::formats::{self, Readers, Rejected};
use super::records::{LARGEST_RECORD, Piece, Record, Records, too_large};

const BUFFER_BYTES: usize = 256 << 10;
/// A file that shows nothing we know in this many records is not read further.
const LONGEST_SEARCH: usize = 10_000;
const SHOWN_PROBLEMS: usize = 20;

#[derive(Debug)]
pub struct Problem {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub cause: String,
    /// The file as a whole is in no format that we read.
    pub is_unsupported: bool,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.file.display(), self.cause)
    }
}

/// The first few causes, each with its line, and how many there are in all.
#[derive(Default)]
struct Causes {
    shown: Vec<(Option<usize>, String)>,
    count: usize,
}

impl Causes {
    fn add(&mut self, line: Option<usize>, cause: String) {
        self.count += 1;
        if self.count <= SHOWN_PROBLEMS {
            self.shown.push((line, cause));
        }
    }
}

#[derive(Default)]
pub(super) struct Reading {
    records: Option<Records<Box<dyn BufRead>>>,
    is_recognised: bool,
    foreign: Option<&'static str>,
    /// Something was wrong with what at least began as a record.
    is_damaged: bool,
    bad: Causes,
    /// Unknown records that have a `type`, which are no fault in a transcript.
    events: Causes,
}

impl Reading {
    /// `-` is the standard input.
    pub fn start(path: &Path, readers: &mut Readers) -> Self {
        let mut reading = Self::default();
        if let Err(error) = reading.open(path, readers) {
            reading.fail(None, format!("cannot read: {error}"));
        }
        reading
    }

    fn open(&mut self, path: &Path, readers: &mut Readers) -> io::Result<()> {
        let source: Box<dyn Read> =
            if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        let mut source = BufReader::new(source);
        let plain: Box<dyn Read> = match source.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(source)),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::with_buffer(source)?),
            [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                self.foreign = Some("a zip or xz archive");
                return Ok(());
            }
            _ => Box::new(source),
        };
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain);
        let mut start = Vec::new();
        // What came before a read error is still good, and the error comes again.
        _ = text.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start);
        let (is_protobuf, is_yaml) =
            (formats::starts_protobuf(&start), formats::starts_yaml_cassette(&start));
        let text = io::Cursor::new(start).chain(text);
        if !is_protobuf && !is_yaml {
            self.records = Some(Records::new(Box::new(BufReader::with_capacity(BUFFER_BYTES, text))));
            return Ok(());
        }
        let mut whole = Vec::new();
        if text.take(LARGEST_RECORD as u64 + 1).read_to_end(&mut whole)? > LARGEST_RECORD {
            return Err(too_large());
        }
        let documents = match is_protobuf {
            true => formats::protobuf_requests(&whole),
            false => vec![formats::parse_yaml(str::from_utf8(&whole).map_err(io::Error::other)?)],
        };
        for document in documents {
            match document.map(|document| readers.read(document, &[])) {
                Ok(Ok(())) => self.is_recognised = true,
                Ok(Err(Rejected::Unknown)) => {}
                Ok(Err(Rejected::Damaged(cause))) | Err(cause) => self.fail(None, cause),
            }
        }
        Ok(())
    }

    fn fail(&mut self, line: Option<usize>, cause: String) {
        self.is_damaged = true;
        self.bad.add(line, cause);
    }

    /// Reads one more record. False at the end of the file.
    pub fn advance(&mut self, readers: &mut Readers) -> bool {
        let is_hopeless = !self.is_recognised
            && (self.foreign.is_some() || self.bad.count + self.events.count > LONGEST_SEARCH);
        let Some(records) = self.records.as_mut().filter(|_| !is_hopeless) else { return false };
        match records.read() {
            Ok(Some(Piece::Record(record))) => self.take(&record, readers),
            Ok(Some(Piece::EndOfList)) => {
                let line = records.line();
                readers.end_list().unwrap_or_else(|cause| self.fail(Some(line), cause));
            }
            Ok(None) => return false,
            Err(error) => {
                let line = records.line();
                self.fail(Some(line), error.to_string());
                return false;
            }
        }
        true
    }

    fn take(&mut self, record: &Record, readers: &mut Readers) {
        let value = match record.parse() {
            Ok(value) => value,
            Err((line, cause)) if record.text.starts_with(b"{") => return self.fail(Some(line), cause),
            Err((line, cause)) => return self.bad.add(Some(line), cause),
        };
        let (line, is_event) = (Some(record.line), value["type"].is_string());
        self.foreign = self.foreign.or(formats::foreign(&value));
        match readers.read(value, &record.text) {
            Ok(()) => self.is_recognised = true,
            Err(Rejected::Damaged(cause)) => {
                self.is_recognised = true;
                self.fail(line, cause);
            }
            Err(Rejected::Unknown) => {
                let causes = if is_event { &mut self.events } else { &mut self.bad };
                causes.add(line, "this record is in no format that import reads".into());
            }
        }
    }

    pub fn finish(mut self, path: &Path, readers: &mut Readers) -> Vec<Problem> {
        let problem = |(line, cause)| Problem { file: path.to_owned(), line, cause, is_unsupported: false };
        if !readers.has_transcript() {
            self.bad.count += self.events.count;
            self.bad.shown.append(&mut self.events.shown);
        }
        readers.end_list().unwrap_or_else(|cause| self.fail(None, cause));
        readers.end_file();
        if !self.is_recognised && (self.foreign.is_some() || !self.is_damaged) {
            let cause = match self.foreign {
                Some(name) => format!("this is {name}, which import does not read"),
                None if self.bad.count == 0 => "it holds no records".into(),
                None => "it is in no format that import reads".into(),
            };
            return vec![Problem { is_unsupported: true, ..problem((None, cause)) }];
        }
        self.bad.shown.sort();
        let unshown = self.bad.count - self.bad.shown.len();
        let rest = (unshown > 0).then(|| (None, format!("and {unshown} more bad records")));
        self.bad.shown.into_iter().chain(rest).map(problem).collect()
    }
}
