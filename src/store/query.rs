//! Finds traces by what their rows say.

use rusqlite::{Row, ToSql};

use super::search::TextSearch;
use super::{Condition, Locator, Store, StoreError, row};
use crate::trace::{Ending, Summary};

/// A page is usually filled from the first few rows, so a search widens only as it must.
const REACHES: [usize; 2] = [256, 4096];

/// Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub id_prefix: Option<String>,
    pub conversation: Option<String>,
    /// `suite/case`. The traces of judges and of the accepted agent are left out.
    pub case: Option<String>,
    /// Part of the name of a model that some round asked.
    pub model: Option<String>,
    pub tool: Option<String>,
    pub ending: Option<Ending>,
    pub unfinished: bool,
    pub since_ms: Option<i64>,
    /// What the user, the model or a tool says, in any letter case. Each candidate is read for it.
    pub text: Option<String>,
    /// As [`crate::trace::Source::name`] gives it.
    pub source: Option<String>,
    pub attributes: Vec<Condition>,
    pub without_judges: bool,
    /// Also finds the traces that only keep the verdicts of checks or the causes from `blame`, which have nothing to show.
    pub with_verdicts: bool,
    /// Leaves out the judge calls that `score` bought.
    pub without_scoring: bool,
    pub order: Order,
    /// Keeps only this many from the end of the order.
    pub limit: Option<usize>,
}

/// Lowest first. An unknown figure is lower than any other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Order {
    #[default]
    Started,
    Added,
    Cost,
    Rounds,
    Latency,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub summary: Summary,
    pub at: Locator,
    /// When it entered the store.
    pub added_ms: i64,
}

impl Order {
    fn column(self) -> &'static str {
        match self {
            Self::Started => "started_ms",
            Self::Added => "n",
            Self::Cost => "cost_usd",
            Self::Rounds => "rounds",
            Self::Latency => "latency_ms",
        }
    }

    /// The same order, for results from several stores.
    fn key(self, found: &Found) -> Option<i64> {
        let summary = &found.summary;
        match self {
            Self::Started => summary.header.started_ms,
            Self::Added => Some(found.added_ms),
            Self::Cost => summary.rounds.cost.map(|cost| (cost.dollars() * 1e12) as i64),
            Self::Rounds => Some(summary.rounds.calls as i64),
            Self::Latency => summary.latency_ms.map(|ms| ms as i64),
        }
    }
}

impl Query {
    /// Sorts results from several stores as one, and applies the limit.
    pub fn arrange<T>(&self, results: &mut Vec<T>, found: impl Fn(&T) -> &Found) {
        results.sort_by_key(|result| self.order.key(found(result)));
        results.drain(..results.len().saturating_sub(self.limit.unwrap_or(usize::MAX)));
    }
}

fn bound<T: ToSql>(value: &Option<T>) -> Option<&dyn ToSql> {
    value.as_ref().map(|value| value as &dyn ToSql)
}

impl Store {
    pub fn find(&self, query: &Query) -> Result<Vec<Found>, StoreError> {
        let Some(text) = &query.text else { return self.find_rows(query) };
        let (search, limit) = (TextSearch::new(text), query.limit.unwrap_or(usize::MAX));
        let arranged = |mut results: Vec<Found>| {
            results.sort_by_key(|found| found.at);
            query.arrange(&mut results, |found| found);
            Ok(results)
        };
        for reach in REACHES.into_iter().filter(|reach| limit <= *reach) {
            let mut candidates = self.find_rows(&Query { limit: Some(reach), ..query.clone() })?;
            let is_all = candidates.len() < reach;
            candidates.sort_by_key(|found| found.at);
            self.keep_matches(&search, &mut candidates, |found| (found.at, &found.summary.header.id))?;
            if is_all || candidates.len() >= limit {
                return arranged(candidates);
            }
        }
        // Only the rows that match are read whole.
        let mut results = Vec::new();
        for (at, id) in self.places(query)? {
            let with_start = self.find_rows(&Query { id_prefix: Some(id), limit: None, ..query.clone() })?;
            results.extend(with_start.into_iter().filter(|found| found.at == at));
        }
        arranged(results)
    }

    /// The place and id of every match, in the order that they are quickest to read. Unlike
    /// [`Self::find`], it keeps no figures in memory, and knows no order or limit.
    pub fn places(&self, query: &Query) -> Result<Vec<(Locator, String)>, StoreError> {
        let query = Query { limit: None, ..query.clone() };
        self.check_index()?;
        let read = |part, row: &Row<'_>| Ok((Locator::read(part, row, 1)?, row.get(0)?));
        let mut places: Vec<(Locator, String)> =
            self.listing(|| self.select_matches(&query, &format!("id, {}", Locator::COLUMNS), read))?;
        places.sort_unstable();
        if let Some(text) = &query.text {
            self.keep_matches(&TextSearch::new(text), &mut places, |(at, id)| (*at, id))?;
        }
        Ok(places)
    }

    /// The rows are checked unless an index gave all that was wanted, since a check reads every one.
    fn find_rows(&self, query: &Query) -> Result<Vec<Found>, StoreError> {
        let find = || self.listing(|| self.select_rows(query));
        let is_named = query.id_prefix.is_some() || query.conversation.is_some();
        let Some(enough) = is_named.then_some(1).or(query.limit) else {
            return self.check_index().and_then(|_| find());
        };
        let found = find()?;
        if found.len() < enough && self.check_index().map(|_| self.rebuilt.get().is_some())? {
            return find();
        }
        Ok(found)
    }

    fn select_rows(&self, query: &Query) -> Result<Vec<Found>, StoreError> {
        let added = "(SELECT added_ms FROM packs WHERE packs.id = pack)";
        let columns = format!("{}, {}, {added}", row::SUMMARY_COLUMNS, Locator::COLUMNS);
        let mut results = self.select_matches(query, &columns, |part, row| {
            Ok(Found {
                summary: row::summary(row)?,
                at: Locator::read(part, row, 24)?,
                added_ms: row.get(27)?,
            })
        })?;
        query.arrange(&mut results, |found| found);
        Ok(results)
    }

    /// Format 1 has no table for them.
    fn has_attributes(&self) -> bool {
        self.file.is_none()
            || self.read_file(|file| file.table_exists(None, "attribute_values")).unwrap_or(true)
    }

    fn select_matches<T>(
        &self,
        query: &Query,
        columns: &str,
        read: impl Fn(usize, &Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let ending = query.ending.map(|ending| ending.to_string());
        // `instr` on the stored text rules most rows out before their JSON is parsed.
        let conditions = [
            ("id >= ? AND id < ? || char(127)", bound(&query.id_prefix)),
            ("conversation = ?", bound(&query.conversation)),
            (
                "suite || '/' || case_name = ? AND source NOT IN ('judge', 'accepted', 'blame')",
                bound(&query.case),
            ),
            ("source = ?", bound(&query.source)),
            ("ending = ?", bound(&ending)),
            ("started_ms >= ?", bound(&query.since_ms)),
            (
                "(instr(model, ?) OR EXISTS (SELECT 1 FROM figures, json_each(figures.rounds) AS item \
                 WHERE trace = n AND instr(figures.rounds, ?) \
                 AND (instr(item.value ->> 8, ?) OR instr(item.value ->> 9, ?))))",
                bound(&query.model),
            ),
            (
                "EXISTS (SELECT 1 FROM figures, json_each(figures.rounds) AS item, json_each(item.value, '$[7]') AS tool \
                 WHERE trace = n AND instr(figures.rounds, json_quote(?)) AND tool.value = ?)",
                bound(&query.tool),
            ),
        ];
        let (mut filter, mut params) = (String::from("true"), Vec::new());
        for (condition, value) in conditions {
            if let Some(value) = value {
                params.push(value);
                filter += &format!(" AND {}", condition.replace('?', &format!("?{}", params.len())));
            }
        }
        let mut values = Vec::new();
        for condition in &query.attributes {
            let (sql, own) = match self.has_attributes() {
                true => condition.sql(params.len() + values.len() + 1),
                false => (condition.holds_without().to_string(), Vec::new()),
            };
            filter += &format!(" AND {sql}");
            values.extend(own);
        }
        params.extend(values.iter().map(|value| value as &dyn ToSql));
        let flags = [
            (query.unfinished, " AND ending IS NULL"),
            (query.without_judges, " AND source != 'judge'"),
            (query.without_scoring, " AND (source != 'judge' OR suite IS NOT NULL)"),
            (!query.with_verdicts, " AND source != 'verdicts' AND (source != 'blame' OR rounds > 0)"),
        ];
        filter.extend(flags.into_iter().filter_map(|(is_set, condition)| is_set.then_some(condition)));
        // With no limit the rows are read as their checksum read them, and none is looked up by number.
        if let Some(limit) = query.limit.and_then(|limit| i64::try_from(limit).ok()) {
            let order = query.order.column();
            filter = format!(
                "n IN (SELECT n FROM traces WHERE {filter} ORDER BY {order} DESC, n DESC LIMIT {limit})"
            );
        }
        let sql = format!("SELECT {columns} FROM traces WHERE {filter} ORDER BY n");
        let mut results = Vec::new();
        self.select_unchecked(&sql, &params, |part, row| read(part, row).map(|found| results.push(found)))?;
        Ok(results)
    }
}
