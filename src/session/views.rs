//! `CREATE MATERIALIZED VIEW` and `DROP MATERIALIZED VIEW`.
//!
//! A view is stored only as its job, so no crash can leave one without the other.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::Session;
use crate::catalog::{Found, Object};
use crate::error::{Code, Result};
use crate::runtime::{Definition, Job, NewJob, blocking, new_job_id};
use crate::sql::ast::ObjectName;
use crate::sql::{Create, MaterializedDefinition, ObjectKind};
use crate::view::MaterializedView;

const KIND: ObjectKind = ObjectKind::MaterializedView;

impl Session {
    /// Returns once the view's start offsets are stored. It is its readers that wait for it to catch up.
    pub(super) async fn create_materialized(&mut self, create: Create<MaterializedDefinition>) -> Result<()> {
        let Create { name, if_not_exists, definition, .. } = create;
        let key = self.catalog.new_key(&name)?;
        let local = key.value.clone();
        if if_not_exists && self.catalog.contains(&key, false) {
            self.skipping(&format!("{name} already exists"));
            return Ok(());
        }
        if self.settings.savepoint.is_some() {
            return Err(Code::WrongState.with("a materialized view cannot start from a savepoint"));
        }
        let from_before = self.claim_from_before(&name, &local);
        if let Some(old) = from_before.as_ref().filter(|old| old.definition.digest() == definition.digest()) {
            let job = self.jobs.get(&old.job)?;
            return if job.phase().can_resume() { self.resume_job(&job.id).await } else { Ok(()) };
        }
        let (id, catalog, settings, query) =
            (new_job_id(), self.catalog.clone(), self.settings.clone(), definition.view.query.clone());
        let (own_id, own_name) = (id.clone(), local.clone());
        let plan = move || Definition::of_view(&own_name, &own_id, definition, &catalog, &settings);
        let (definition, pipeline, view) = blocking(plan).await?;
        self.tell_of_dialect(vec![*query]).await?;
        if from_before.is_some() {
            self.drop_materialized(&name).await?;
        }
        let new = NewJob { id, name: local, script_key: None, definition, pipeline, savepoint: None };
        let (catalog, jobs, (wanted, _while_waiting)) =
            (self.catalog.clone(), self.jobs.clone(), oneshot::channel::<()>());
        // In a task of its own, which tidies up if the statement is cancelled.
        let start = async move {
            catalog.create(&key, false, Object::Materialized(view.clone()), false).await?;
            let started = jobs.start(new, || !wanted.is_closed()).await;
            if started.is_err() {
                view.close();
                catalog.forget(&view).await;
            }
            started.map(drop)
        };
        match tokio::spawn(start).await? {
            Err(error) if if_not_exists && error.code == Code::DuplicateTable => Ok(()),
            outcome => outcome,
        }
    }

    /// The view of this name that an earlier run of the script made.
    fn claim_from_before(&mut self, name: &ObjectName, local: &str) -> Option<Arc<MaterializedView>> {
        self.rerun.as_mut().filter(|rerun| rerun.is_from_before(local))?.note_created(local);
        let Found { object: Object::Materialized(view), .. } = self.catalog.get(name).ok()? else { return None };
        Some(view)
    }

    pub(super) async fn drop_materialized(&self, name: &ObjectName) -> Result<()> {
        let Ok(Found { object: Object::Materialized(view), .. }) = self.catalog.get(name) else {
            return self.catalog.remove(&self.catalog.key(name)?, false, KIND).await;
        };
        let is_reader =
            |job: &Arc<Job>| job.definition().objects.iter().any(|used| used.job.as_ref() == Some(&view.job));
        if let Some(job) = self.jobs.list().into_iter().find(is_reader) {
            return Err(super::ddl::in_use("drop", KIND, &view.name, &job));
        }
        self.check_unread(KIND, &view.name).await?;
        let being_made = |_| Code::InUse.with(format!("materialized view \"{}\" is still being created", view.name));
        let (job, catalog) = (self.jobs.get(&view.job).map_err(being_made)?, self.catalog.clone());
        // In a task of its own, so that cancelling the statement does not leave the view half dropped.
        tokio::spawn(async move {
            job.discard().await?;
            catalog.forget(&view).await;
            Ok(())
        })
        .await?
    }
}
