//! Sends a reply's events at the pace, and with the gates and faults, that its step asks for.

use crate::protocol::{Events, Plan};
use crate::{Fault, stage::Shared, workload};
use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use std::{io, time::Duration};
use tokio::time::{Instant, sleep_until};

enum Action {
    Send(Bytes),
    /// Wait for the next beat, then send.
    Pace(String),
    Hold(String),
    Hang,
    Break,
}

pub fn deliver(plan: Plan, shared: Shared) -> Body {
    let Events { start, content, end } = plan.protocol.events(&plan);
    let Plan { step, protocol, stamped, .. } = plan;
    let mut actions = vec![Action::Send(start.into())];
    actions.extend(step.gate.map(Action::Hold));
    if step.fault == Some(Fault::Bytewise) {
        actions.extend(content.concat().bytes().map(|byte| Action::Send(vec![byte].into())));
    } else {
        actions.extend(content.into_iter().map(Action::Pace));
    }
    actions.extend(step.pause.map(Action::Hold));
    match step.fault {
        Some(Fault::NoFinish) => {}
        Some(Fault::Disconnect) => actions.push(Action::Break),
        Some(Fault::Silence) => actions.push(Action::Hang),
        Some(Fault::ErrorEvent) => actions.push(Action::Send(protocol.error_event().into())),
        _ => actions.push(Action::Send(end.into())),
    }

    let streaming = shared.borrow().streaming.clone();
    let delay = Duration::from_millis(step.delay_ms);
    // Beats are counted from a fixed time, so that the rate holds however busy the server is.
    let sent = stream::unfold(
        (actions.into_iter(), Instant::now(), shared, streaming),
        move |(mut actions, mut beat, shared, streaming)| async move {
            let chunk = loop {
                match actions.next()? {
                    Action::Send(bytes) => break Ok(bytes),
                    Action::Pace(event) => {
                        if !delay.is_zero() {
                            beat += delay;
                            sleep_until(beat).await;
                        }
                        break Ok(if stamped { workload::stamp(&event) } else { event }.into());
                    }
                    Action::Hold(gate) => {
                        shared.send_modify(|stage| *stage.arrivals.entry(gate.clone()).or_default() += 1);
                        _ = shared.subscribe().wait_for(|stage| stage.released.contains(&gate)).await;
                        beat = Instant::now();
                    }
                    Action::Hang => std::future::pending().await,
                    Action::Break => {
                        // Lets what came before reach the socket.
                        tokio::task::yield_now().await;
                        break Err(io::Error::other("scripted disconnect"));
                    }
                }
            };
            Some((chunk, (actions, beat, shared, streaming)))
        },
    );
    Body::from_stream(sent.fuse())
}
