//! The `weir events` command.

mod follow;
mod table;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::Result;
use weir_collector::{
    Store,
    model::{
        filter::{Filter, NameField},
        view::{CallView, write_json_line},
    },
    query::{self, Page},
    store::trail,
};

use crate::commands::arguments::StoreArgs;

const CALLS_PER_PAGE: u32 = 1000;
const CALLS_BEFORE_FOLLOWING: u32 = 10;

/// Lists the recorded calls, oldest first
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    trail: StoreArgs,
    /// Prints every field of each call, one call per line
    #[arg(long)]
    json: bool,
    /// Only the newest N calls that match [default: all, or 10 with --follow]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Continues to print calls as they end
    #[arg(long, short)]
    follow: bool,
    #[command(flatten, next_help_heading = "Filters")]
    filters: Filters,
}

#[derive(clap::Args)]
struct Filters {
    /// A UTC time such as "2027-01-31 12:00:00" or 2027-01-31T12:00:00Z, a date, `today`, or an age
    /// such as 15m or 7d
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// The end of the range, in the same forms. A date includes its whole day
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// The caller's workspace. Every name filter ignores letter case, and takes `*` and commas
    #[arg(long)]
    workspace: Option<String>,
    /// The gateway that wrote the record
    #[arg(long)]
    workload: Option<String>,
    /// The verified user, or else the API key's digest, or else the mTLS peer, or else `anonymous`
    #[arg(long)]
    caller: Option<String>,
    /// The MCP server
    #[arg(long)]
    server: Option<String>,
    /// The JSON-RPC method, such as tools/call
    #[arg(long)]
    method: Option<String>,
    /// The tool or the prompt, such as 'delete_*'
    #[arg(long)]
    tool: Option<String>,
    /// allow, deny or approve
    #[arg(long)]
    decision: Option<String>,
    /// ok, error, refused, unknown, deferred or abandoned
    #[arg(long)]
    status: Option<String>,
    /// The cause of a refusal, such as policy, default_deny, finding or malformed
    #[arg(long)]
    cause: Option<String>,
    /// The id of a rule or a limit that matched the call
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    /// Kinds of finding or detector ids, such as secret,card or github-token, or `any`
    #[arg(long, value_name = "KINDS")]
    finding: Option<String>,
    /// A digest from `weir fingerprint`, or at least its first 16 digits
    #[arg(long, value_name = "HEX")]
    fingerprint: Option<String>,
    /// The id of one call
    #[arg(long)]
    id: Option<String>,
}

impl Filters {
    fn parse(self) -> Result<Filter> {
        let arguments = [
            ("since", self.since),
            ("until", self.until),
            ("workspace", self.workspace),
            ("workload", self.workload),
            ("caller", self.caller),
            ("server", self.server),
            ("method", self.method),
            ("tool", self.tool),
            ("decision", self.decision),
            ("status", self.status),
            ("cause", self.cause),
            ("rule", self.rule),
            ("finding", self.finding),
            ("fingerprint", self.fingerprint),
            ("id", self.id),
        ];
        let mut filter = Filter::default();
        for (name, value) in arguments {
            value.map_or(Ok(()), |value| filter.set(name, &value))?;
        }
        Ok(filter)
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let filter = args.filters.parse()?;
    let store = Store::open(args.trail.resolve_database()?)?;
    match check_findings(&store, &filter) {
        // A custom detector may have its first finding later.
        Err(error) if args.follow => log::warn!("{error:#}"),
        result => result?,
    }
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut table = table::Table::default();
    let mut print = |calls: &[CallView]| -> io::Result<()> {
        if args.json {
            calls.iter().try_for_each(|call| write_json_line(&mut out, call))?;
        } else {
            table.print(&mut out, calls)?;
        }
        out.flush()
    };

    let limit = args.limit.or(args.follow.then_some(CALLS_BEFORE_FOLLOWING));
    let (end, mut after) = store.read(|transaction| {
        let end = trail::get_trail(transaction)?.record_count;
        let before_newest = |count| query::find_position_before_newest(transaction, &filter, count);
        Ok((end, limit.map_or(Ok(0), before_newest)?))
    })?;
    let mut listed_count = 0;
    // Each page has its own snapshot: one held open behind a pager would grow the database's log.
    while after < end {
        let mut calls = store.read(|transaction| {
            query::list_calls(transaction, &filter, Page::After(after), CALLS_PER_PAGE)
        })?;
        let is_full = calls.len() == CALLS_PER_PAGE as usize;
        after = calls.last().filter(|_| is_full).map_or(end, CallView::get_position);
        calls.retain(|call| call.get_position() <= end);
        listed_count += calls.len();
        print(&calls)?;
    }
    if args.follow {
        follow::run(&store, &filter, end, print)?;
    } else if listed_count == 0 && !args.json {
        eprintln!("No calls found.");
    }
    Ok(ExitCode::SUCCESS)
}

fn check_findings(store: &Store, filter: &Filter) -> Result<()> {
    if filter.names.contains_key(&NameField::Finding) {
        let built_in_names = super::dashboard::list_built_in_findings()?;
        if let Some(names) =
            store.read(|transaction| query::list_known_findings(transaction, &built_in_names))?
        {
            filter.check_findings(&names)?;
        }
    }
    Ok(())
}
