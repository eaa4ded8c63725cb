//! The main agent's plan.

use crate::model::run::{plan_outlook, plan_progress, todo_status};
use crate::store::use_store;
use crate::view::reactive::local_signal;
use crate::view::widgets::{Expander, StatusIcon};
use braid_shared::event::Todo;
use leptos::prelude::*;

/// Where the plan stands, and all of it on request.
#[component]
pub fn Plan() -> impl IntoView {
    let store = use_store();
    let open = local_signal(false);
    view! {
        <div class="plan">
            <Expander class="plan-head" open=move || open.get() on_toggle=move || open.set(!open.get())>
                <span class="name">{move || plan_progress(&store.todos())}</span>
                <span class="meta clip" dir="auto">{move || plan_outlook(&store.todos())}</span>
            </Expander>
            {move || open.get().then(|| view! { <TodoList todos=store.todos() at_work=store.is_running() /> })}
        </div>
    }
}

#[component]
pub fn TodoList(todos: Vec<Todo>, at_work: bool) -> impl IntoView {
    let item = |todo: Todo| {
        view! {
            <div class="label">
                <StatusIcon status=todo_status(todo.status, at_work) />
                <span dir="auto">{todo.content.to_string()}</span>
            </div>
        }
    };
    view! { <div class="todos">{todos.into_iter().map(item).collect_view()}</div> }
}
