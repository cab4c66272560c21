//! Builds the view of a call from its signed records.

use std::collections::HashMap;

use weir_audit::proto::{Call, Caller, Request, record::Event};

use crate::{
    Result,
    model::{
        call_row::{CallRow, get_digest_prefix},
        view::CallView,
    },
    store::{Transaction, batches::RecordFetcher, related},
};

/// Loads call views within one transaction, and caches the batches and sessions that they share.
#[derive(Default)]
pub struct CallLoader {
    fetcher: RecordFetcher,
    /// The caller of each session's `initialize` request, keyed by session and workload.
    session_initiators: HashMap<(i64, String), Option<Caller>>,
}

impl CallLoader {
    /// Uses only the record positions of `stored`, and recomputes every other column.
    pub fn load_view(
        &mut self,
        transaction: &mut Transaction,
        stored: &CallRow,
    ) -> Result<CallView> {
        let mut view = related::load_call_records(transaction, &mut self.fetcher, stored)?;
        if let Some(request) = &mut view.request {
            self.add_declared_client(transaction, request, &view.row.workload)?;
        }
        self.add_task(transaction, &mut view)?;
        Ok(view)
    }

    /// Links a call that created a task with the later call that fetched the task's result.
    fn add_task(&mut self, transaction: &mut Transaction, view: &mut CallView) -> Result<()> {
        let (Some(task), workload) = (view.row.task, &view.row.workload) else { return Ok(()) };
        if !view.row.is_tool_call() {
            view.task_of =
                related::find_task_creator(transaction, task, workload)?.map(|creator| creator.id);
        } else if let Some(latest) = related::find_task_result(transaction, task, workload)?
            && let Some(call) =
                self.fetch_call(transaction, latest.answer_at.or(latest.outcome_at))?
        {
            view.task_result = Some(Call { id: Some(latest.id), request: None, ..call });
        }
        Ok(())
    }

    /// Copies the client's name and version from the `initialize` request of its session.
    fn add_declared_client(
        &mut self,
        transaction: &mut Transaction,
        request: &mut Request,
        workload: &str,
    ) -> Result<()> {
        let has_name =
            request.caller.as_ref().is_some_and(|caller| caller.declared_client.is_some());
        let Some(session) = get_digest_prefix(&request.session).filter(|_| !has_name) else {
            return Ok(());
        };
        let key = (session, workload.to_owned());
        if !self.session_initiators.contains_key(&key) {
            let position = related::find_session_start(transaction, session, workload)?;
            let initiator =
                self.fetch_call(transaction, position)?.and_then(|call| call.request?.caller);
            self.session_initiators.insert(key.clone(), initiator);
        }
        if let Some(initiator) = &self.session_initiators[&key] {
            let caller = request.caller.get_or_insert_default();
            caller.declared_client.clone_from(&initiator.declared_client);
            caller.declared_version.clone_from(&initiator.declared_version);
        }
        Ok(())
    }

    fn fetch_call(
        &mut self,
        transaction: &mut Transaction,
        position: Option<u64>,
    ) -> Result<Option<Call>> {
        let Some(position) = position else { return Ok(None) };
        Ok(match self.fetcher.fetch_record(transaction, position)?.1.event {
            Some(Event::Call(call)) => Some(call),
            _ => None,
        })
    }
}
