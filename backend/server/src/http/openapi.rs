//! The OpenAPI document, put together from the routes and the shared types.

use super::{problem::PROBLEM_JSON, routes};
use braid_shared::{Frame, api::Problem};
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, ObjectBuilder, OneOfBuilder, OpenApi, Ref, ResponseBuilder, Schema, Type};
use utoipa::{OpenApi as _, PartialSchema};

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "Braid"), components(schemas(Problem, Frame)))]
struct Base;

/// Describes every route.
pub fn document() -> OpenApi {
    let mut changing = routes::changing().into_openapi();
    let key = ParameterBuilder::new()
        .name("Idempotency-Key")
        .parameter_in(ParameterIn::Header)
        .description(Some(
            "A repeat of a request that succeeded under this key gets the first answer, and has no effect.",
        ))
        .schema(Some(String::schema()))
        .build();
    operations(&mut changing)
        .for_each(|operation| operation.parameters.get_or_insert_default().push(key.clone().into()));

    let mut guarded = changing.merge_from(routes::repeatable().into_openapi());
    let token = SecurityRequirement::new("token", Vec::<String>::new());
    operations(&mut guarded).for_each(|operation| operation.security = Some(vec![token.clone()]));

    let mut document = Base::openapi().merge_from(routes::open().into_openapi()).merge_from(guarded);
    let problem = ResponseBuilder::new()
        .description("A refusal or failure. `detail` says what to do.")
        .content(PROBLEM_JSON, Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for operation in operations(&mut document) {
        operation.responses.responses.insert("default".into(), problem.clone().into());
    }
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme("token", scheme);
    components.schemas.insert("Frame".into(), frame().into());
    document
}

/// The derived schema overlooks that records and deltas carry their own `type`.
fn frame() -> Schema {
    let tag = ObjectBuilder::new().schema_type(Type::String).enum_values(Some(["caught_up"]));
    let caught_up = ObjectBuilder::new().description(Some("History has ended.")).property("type", tag).required("type");
    OneOfBuilder::new()
        .item(Ref::from_schema_name("Record"))
        .item(Ref::from_schema_name("Delta"))
        .item(caught_up)
        .into()
}

fn operations(document: &mut OpenApi) -> impl Iterator<Item = &mut Operation> {
    let paths = document.paths.paths.values_mut();
    paths.flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete]).flatten()
}
