//! The file tools and `bash`: what a model may send, and what it is told. The workspace does the work.

mod background;
mod bash;
mod command_result;
mod files;
mod lenient;
mod search;

pub use command_result::{command_result, describe as describe_note};

use crate::arguments::parse_all;
use crate::{Context, Intent, Output, Preview, Target, Tool, ToolError, schema};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{marker::PhantomData, path::PathBuf, sync::Arc};

pub(crate) fn all() -> Vec<Arc<dyn Tool>> {
    vec![
        of::<files::Read>(),
        of::<files::Write>(),
        of::<files::Edit>(),
        of::<search::List>(),
        of::<search::Glob>(),
        of::<search::Grep>(),
        of::<bash::Bash>(),
        of::<background::BashOutput>(),
        of::<background::BashStop>(),
    ]
}

/// The arguments of a built-in tool, which know how to carry themselves out.
trait Call: JsonSchema + DeserializeOwned + Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;

    /// By default a call may read anything, and so waits for every earlier write of its reply.
    fn intent(&self, _: &Context) -> Result<Intent, ToolError> {
        Ok(Intent::Read { path: None })
    }

    fn target(self) -> Target {
        Target::default()
    }

    /// What the user is shown, if not the arguments.
    fn preview(self, _: &Context) -> impl Future<Output = Result<Option<Preview>, ToolError>> + Send {
        async { Ok(None) }
    }

    fn run(self, cx: &Context) -> impl Future<Output = Result<Output, ToolError>> + Send;
}

/// The target of a call that only reads.
fn reading(path: impl Into<PathBuf>) -> Target {
    Target { reads: Some(path.into()), ..Target::default() }
}

struct Builtin<C>(PhantomData<fn(C)>);

fn of<C: Call>() -> Arc<dyn Tool> {
    Arc::new(Builtin::<C>(PhantomData))
}

#[async_trait]
impl<C: Call> Tool for Builtin<C> {
    fn name(&self) -> &str {
        C::NAME
    }

    fn description(&self) -> &str {
        C::DESCRIPTION
    }

    fn parameters(&self) -> Value {
        schema::<C>()
    }

    fn intent(&self, arguments: &Value, cx: &Context) -> Result<Intent, ToolError> {
        parse_all::<C>(arguments)?.intent(cx)
    }

    fn target(&self, arguments: &Value) -> Target {
        parse_all::<C>(arguments).map(C::target).unwrap_or_default()
    }

    async fn preview(&self, arguments: &Value, cx: &Context) -> Result<Preview, ToolError> {
        Ok(parse_all::<C>(arguments)?.preview(cx).await?.unwrap_or_else(|| Preview::text(format!("{arguments:#}"))))
    }

    async fn call(&self, arguments: &Value, cx: &Context) -> Result<Output, ToolError> {
        parse_all::<C>(arguments)?.run(cx).await
    }
}

impl From<braid_workspace::Error> for ToolError {
    fn from(error: braid_workspace::Error) -> Self {
        match error {
            braid_workspace::Error::Cancelled => Self::Cancelled,
            error => Self::failed(error),
        }
    }
}
