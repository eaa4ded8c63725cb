//! Replies arrive whole and exact, and one that did not end properly yields no calls.

use crate::harness::*;
use braid_testkit::{Fault, call, json, say, write};
use std::time::Duration;

#[tokio::test]
async fn text_reasoning_and_calls_stream_and_add_up_to_the_reply() {
    for provider in PROVIDERS {
        let step = say("A \"quote\"\nand more.").thinking("First.\n\nSecond.").call("ls", json!({"path": "src"}));
        let mut talk = Talk::new(provider, script([step.call("pwd", json!({})).paced(3, 0)]));
        let reply = talk.reply().await;

        let (reasoning, text, arguments) = &talk.streamed;
        assert_eq!((&**reasoning, &**text), ("First.\n\nSecond.", "A \"quote\"\nand more."));
        assert_eq!(*arguments, [("ls".into(), r#"{"path":"src"}"#.into()), ("pwd".into(), "{}".into())]);
        assert_eq!((&*reply.message.reasoning, &*reply.message.text), (&**reasoning, &**text));
        assert_eq!(calls(&reply), [("ls", json!({"path": "src"})), ("pwd", json!({}))]);
        let usage = reply.message.usage;
        assert_eq!((usage.input, usage.output, usage.micro_usd), (talk.last_request().tokens(), 13, None));
    }
}

#[tokio::test]
async fn calls_that_share_an_index_or_have_none_stay_apart() {
    for fault in [Fault::SharedIndex, Fault::NoIndex, Fault::Anonymous] {
        let wanted = [("ls", json!({"path": "a"})), ("ls", json!({"path": "a"})), ("ls", json!({"path": "{b}"}))];
        let step = wanted.iter().fold(say(""), |step, (name, arguments)| step.call(name, arguments.clone()));
        let mut talk = Talk::new("openai-compatible", script([step.paced(1, 0).fault(fault), say("Done.")]));
        assert_eq!(calls(&talk.reply().await), wanted, "{fault:?}");
        assert_eq!(talk.reply().await.message.text, "Done.");
    }
}

#[tokio::test]
async fn chinese_and_emoji_survive_arriving_one_byte_at_a_time() {
    let text = "你好，世界 👩‍👩‍👧 שלום";
    for provider in PROVIDERS {
        let step = say(text).thinking(text).and(write("文.txt", text)).paced(1, 0).fault(Fault::Bytewise);
        let reply = Talk::new(provider, script([step])).reply().await;
        assert_eq!((&*reply.message.text, &*reply.message.reasoning), (text, text));
        assert_eq!(calls(&reply), [("write_file", json!({"file_path": "文.txt", "content": text}))]);
    }
}

#[tokio::test]
async fn a_reply_cut_by_the_output_limit_has_no_calls_and_can_be_followed() {
    for provider in PROVIDERS {
        let cut = say("Writing.").thinking("Hm.").and(write("a", "whole")).and(write("b", "half"));
        let mut talk = Talk::new(provider, script([cut.fault(Fault::OutputLimit), say("Smaller, then.")]));
        let reply = talk.reply().await;
        assert_eq!((reply.message.incomplete, &*reply.message.text, reply.calls), (true, "Writing.", vec![]));
        assert_eq!(talk.reply().await.message.text, "Smaller, then.");
        assert_eq!(talk.retries, []);
    }
}

#[tokio::test]
async fn bad_arguments_and_names_are_passed_on_and_the_next_request_is_valid() {
    for provider in PROVIDERS {
        let long = "x".repeat(80);
        let odd =
            call("ls", json!("{\"path\": ")).call("a.b 好", json!("[1]")).call("", json!("")).call(&long, json!({}));
        let mut talk = Talk::new(provider, script([odd, say("Sorry.")]));
        let wanted = [("ls", json!("{\"path\": ")), ("a.b 好", json!("[1]")), ("", json!({})), (&long, json!({}))];
        assert_eq!(calls(&talk.reply().await), wanted);
        assert_eq!(talk.reply().await.message.text, "Sorry.");
    }
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_tried_again_and_its_half_is_void() {
    for provider in PROVIDERS {
        for fault in [Fault::NoFinish, Fault::Disconnect, Fault::ErrorEvent] {
            let mut talk = Talk::new(provider, script([say("Once.").and(write("a", "b")).fault_once(fault)]));
            let reply = talk.reply().await;
            assert_eq!((&*reply.message.text, &*talk.streamed.1, reply.calls.len()), ("Once.", "Once.", 1));
            assert_eq!(talk.retries.iter().map(|retry| retry.attempt).collect::<Vec<_>>(), [1], "{fault:?}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_never_finishes_fails_after_a_bounded_number_of_attempts() {
    for provider in PROVIDERS {
        let mut talk = Talk::new(provider, script([write("a", "b").fault(Fault::NoFinish)]));
        let wanted = format!(
            "{provider}/scripted kept failing (the reply ended before it was finished). Try again later, or choose \
             another model."
        );
        assert_eq!((talk.error().await, talk.server.requests().len()), (wanted, 3));
    }
}

#[tokio::test]
async fn a_silent_stream_times_out() {
    for provider in PROVIDERS {
        let mut talk = Talk::with(provider, script([say("Half").fault(Fault::Silence)]), |config| {
            config.patience.idle_timeout = Duration::from_millis(40);
        });
        assert!(talk.error().await.contains("(the server sent nothing for 40ms)"));
        assert_eq!(talk.retries.len(), 2);
    }
}

#[tokio::test]
async fn a_filtered_reply_is_an_error_and_is_not_tried_again() {
    for provider in PROVIDERS {
        let mut talk = Talk::new(provider, script([write("a", "b").fault(Fault::Refusal)]));
        assert!(talk.error().await.contains("declined to answer"));
        assert_eq!(talk.server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_response_that_used_up_the_limit_is_incomplete_whatever_its_status() {
    let mut talk = Talk::with("openai", script([say("Two toks")]), |config| config.max_output = Some(2));
    assert!(talk.reply().await.message.incomplete);
}
