#include <nlohmann/json.hpp>

#include "app/spec/keys.hpp"
#include "app/spec/spec_file.hpp"

namespace opbench {
namespace {

using Json = nlohmann::ordered_json;

Json list_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json any_of(std::initializer_list<Json> forms) { return {{"anyOf", Json(std::vector(forms))}}; }
Json of_types(std::initializer_list<const char*> types) { return {{"type", std::vector(types)}}; }

Json key_schema(const Key& key) {
  // Names are checked by opbench, which also takes other spellings; examples give completion.
  const Json scalar = of_types({"string", "number", "boolean"});
  const Json null = of_types({"null"});
  Json schema = any_of({scalar, list_of(scalar), null});
  if (key.form == KeyForm::shape) {
    const Json size = of_types({"string", "integer"});
    schema = any_of({size, list_of(any_of({size, list_of(size)})), null});
  } else if (is_table(key.form)) {
    schema["anyOf"].push_back(
        {{"type", "object"}, {"additionalProperties", any_of({scalar, list_of(scalar)})}});
  }
  schema["description"] = key.help;
  if (!key.choices.empty()) schema["examples"] = key.choices;
  return schema;
}

// "If op is this one, then these attributes are not allowed."
Json operator_rule(const Operator& op) {
  Json foreign = Json::object();
  for (const Key& key : case_keys()) {
    if (key.is_attribute &&
        std::ranges::count(op.attributes, key.name, &AttributeInfo::name) == 0) {
      foreign[key.name] = false;
    }
  }
  return {{"description", op.name + ": " + op.summary},
          {"if", {{"required", {"op"}}, {"properties", {{"op", {{"const", op.name}}}}}}},
          {"then", {{"properties", foreign}}}};
}

}  // namespace

std::string spec_schema() {
  const Json text = {{"type", "string"}};
  Json entry = {
      {"type", "object"}, {"additionalProperties", false}, {"properties", {{"$schema", text}}}};
  for (const Key& key : case_keys()) entry["properties"][key.name] = key_schema(key);
  entry["properties"]["device"] = {{"$ref", "#/$defs/case/properties/backend"}};
  const Json op_name = {{"enum", operator_names()}};
  entry["properties"]["op"]["anyOf"] = {op_name, list_of(op_name)};
  for (const std::string& name : operator_names()) {
    entry["allOf"].push_back(operator_rule(find_operator(name)));
  }

  const Json one_case = {{"$ref", "#/$defs/case"}};
  const Json sections = {
      {"type", "object"},
      {"additionalProperties", false},
      {"required", {"cases"}},
      {"properties", {{"$schema", text}, {"defaults", one_case}, {"cases", list_of(one_case)}}}};
  const Json schema = {{"$schema", "https://json-schema.org/draft/2020-12/schema"},
                       {"title", "opbench spec"},
                       {"anyOf", {sections, list_of(one_case), one_case}},
                       {"$defs", {{"case", entry}}}};
  return schema.dump(1) + "\n";
}

}  // namespace opbench
