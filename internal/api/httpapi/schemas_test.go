package httpapi

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"github.com/opledger/opledger/client"
	"github.com/opledger/opledger/events"
	"github.com/opledger/opledger/internal/api/request"
)

// schemas turns Go types into schemas, and their comments into descriptions.
type schemas struct {
	t       *testing.T
	named   openapi3.Schemas
	names   map[reflect.Type]string
	sources map[string]*source
}

func newSchemas(t *testing.T) *schemas {
	return &schemas{t: t, named: openapi3.Schemas{}, names: map[reflect.Type]string{}, sources: map[string]*source{}}
}

func schemaFor[T any](s *schemas) *openapi3.SchemaRef { return s.of(reflect.TypeFor[T]()) }

func componentRef(name string) *openapi3.SchemaRef {
	return &openapi3.SchemaRef{Ref: "#/components/schemas/" + name}
}

func (s *schemas) of(t reflect.Type) *openapi3.SchemaRef {
	if special := s.special(t); special != nil {
		return special.NewRef()
	}
	switch kind, zero := t.Kind(), reflect.Zero(t); {
	case kind == reflect.Struct:
		return s.ofStruct(t)
	case kind == reflect.Pointer:
		return inline(s.of(t.Elem())).WithNullable().NewRef()
	case kind == reflect.Slice:
		return (&openapi3.Schema{Type: &openapi3.Types{"array"}, Items: s.of(t.Elem())}).NewRef()
	case kind == reflect.Map:
		return (&openapi3.Schema{Type: &openapi3.Types{"object"}, AdditionalProperties: openapi3.AdditionalProperties{Schema: s.of(t.Elem())}}).NewRef()
	case kind == reflect.Bool:
		return openapi3.NewBoolSchema().NewRef()
	case zero.CanInt(), zero.CanUint():
		return openapi3.NewInt64Schema().NewRef()
	}
	require.Equal(s.t, reflect.String, t.Kind(), "%s has no schema", t)
	return withEnum(openapi3.NewStringSchema(), s.source(t).enumerations[t.Name()]).NewRef()
}

func (s *schemas) special(t reflect.Type) *openapi3.Schema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return openapi3.NewDateTimeSchema()
	case reflect.TypeFor[events.JSON]():
		return openapi3.NewObjectSchema().WithAnyAdditionalProperties().WithNullable()
	case reflect.TypeFor[request.Wait](), reflect.TypeFor[request.AsOf]():
		return openapi3.NewStringSchema()
	case reflect.TypeFor[client.Code]():
		return withEnum(openapi3.NewStringSchema(), s.source(t).constants[t.Name()])
	}
	// Such a type writes itself, as a duration does.
	if _, ok := t.MethodByName("MarshalText"); ok && t.Kind() != reflect.Pointer {
		return openapi3.NewStringSchema()
	}
	return nil
}

func withEnum(schema *openapi3.Schema, words []string) *openapi3.Schema {
	for _, word := range words {
		schema.Enum = append(schema.Enum, word)
	}
	return schema
}

// inline returns a schema that can be added to, which a reference cannot.
func inline(schema *openapi3.SchemaRef) *openapi3.Schema {
	if schema.Ref != "" {
		return &openapi3.Schema{AllOf: openapi3.SchemaRefs{schema}}
	}
	return schema.Value
}

func (s *schemas) ofStruct(t reflect.Type) *openapi3.SchemaRef {
	if name, known := s.names[t]; known {
		return componentRef(name)
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	// The client's types are the API's. Those of other packages are told apart by their package's name.
	if pkg := filepath.Base(t.PkgPath()); pkg != "client" && pkg != "api" {
		name = strings.ToUpper(pkg[:1]) + pkg[1:] + name
	}
	require.NotContains(s.t, s.named, name, "two types have one name")
	object := openapi3.NewObjectSchema()
	object.Description = s.source(t).comments[t.Name()]
	s.names[t], s.named[name] = name, object.NewRef()
	for _, member := range request.Members(t) {
		schema := s.of(member.Field.Type)
		if description := s.describe(t, member); description != "" {
			schema = inline(schema).NewRef()
			schema.Value.Description = description
		}
		if object.WithPropertyRef(member.Name, schema); member.Required {
			object.Required = append(object.Required, member.Name)
		}
	}
	return componentRef(name)
}

// ofRequest adds the rules by which a field is read. It is nil for a field that only the ledger fills.
func (s *schemas) ofRequest(owner reflect.Type, member request.Member) *openapi3.SchemaRef {
	if owner == reflect.TypeFor[request.Submission]() && !slices.Contains(request.IntentFields(), member.Name) {
		return nil
	}
	schema := inline(s.of(member.Field.Type))
	schema.Description = s.describe(owner, member)
	switch least, most := member.Range(); {
	case len(member.Enum()) > 0:
		schema.Enum = nil
		withEnum(schema, member.Enum())
	case member.Field.Type == reflect.TypeFor[events.Kind]():
		schema.Enum = slices.DeleteFunc(schema.Enum, func(kind any) bool { return kind == string(events.KindDispute) })
	case member.Field.Type == reflect.TypeFor[events.Amount]():
		schema.WithMin(1).WithMax(float64(events.MaxAmount))
	case schema.Type.Is("integer"):
		schema.WithMin(float64(least)).WithMax(float64(most))
	}
	if otherwise := member.Field.Tag.Get("default"); otherwise != "" {
		schema.WithDefault(otherwise)
	}
	return schema.NewRef()
}

// describe returns a field's comment, with the JSON names of the struct's fields, or else that of its type.
func (s *schemas) describe(owner reflect.Type, member request.Member) string {
	declaring := owner
	if path := member.Field.Index; len(path) > 1 {
		declaring = owner.FieldByIndex(path[:len(path)-1]).Type
	}
	text := s.source(declaring).comments[declaring.Name()+"."+member.Field.Name]
	for _, each := range request.Members(owner) {
		text = regexp.MustCompile(`\b`+each.Field.Name+`\b`).ReplaceAllString(text, "`"+each.Name+"`")
	}
	if t := member.Field.Type; t.Kind() != reflect.Struct || t == reflect.TypeFor[request.AsOf]() {
		return cmp.Or(text, s.source(t).comments[t.Name()])
	}
	return text
}

// source is what a package's files say and reflection cannot.
type source struct {
	// comments are by the name of a type, or by Type.Field.
	comments map[string]string
	// constants are the string constants of each type, and enumerations those of the types that have no other values.
	constants, enumerations map[string][]string
}

func (s *schemas) source(t reflect.Type) *source {
	if s.sources[t.PkgPath()] != nil {
		return s.sources[t.PkgPath()]
	}
	src := &source{comments: map[string]string{}, constants: map[string][]string{}, enumerations: map[string][]string{}}
	s.sources[t.PkgPath()] = src
	dir, ours := strings.CutPrefix(t.PkgPath(), "github.com/opledger/opledger/")
	if !ours {
		return src
	}
	paths, err := filepath.Glob(filepath.Join("../../..", dir, "*.go"))
	require.NoError(s.t, err)
	typeOf, enumerated := map[string]string{}, []string{}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		require.NoError(s.t, err)
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				enumerated = append(enumerated, src.read(decl, typeOf)...)
			}
		}
	}
	for _, constant := range enumerated {
		src.enumerations[typeOf[constant]] = src.constants[typeOf[constant]]
	}
	return src
}

// read notes a declaration, and returns the first constant of each call of enumerate in it.
func (src *source) read(decl *ast.GenDecl, typeOf map[string]string) (enumerated []string) {
	for _, spec := range decl.Specs {
		if spec, ok := spec.(*ast.TypeSpec); ok {
			src.readType(spec, cmp.Or(spec.Doc, decl.Doc))
		}
		value, ok := spec.(*ast.ValueSpec)
		if !ok || len(value.Values) != 1 {
			continue
		}
		switch expression := value.Values[0].(type) {
		case *ast.BasicLit:
			if text, err := strconv.Unquote(expression.Value); err == nil && value.Type != nil {
				typeOf[value.Names[0].Name] = identifier(value.Type)
				src.constants[identifier(value.Type)] = append(src.constants[identifier(value.Type)], text)
			}
		case *ast.CallExpr:
			if identifier(expression.Fun) == "enumerate" {
				enumerated = append(enumerated, identifier(expression.Args[0]))
			}
		}
	}
	return enumerated
}

func (src *source) readType(spec *ast.TypeSpec, comment *ast.CommentGroup) {
	oneLine := func(comment *ast.CommentGroup) string { return strings.Join(strings.Fields(comment.Text()), " ") }
	src.comments[spec.Name.Name] = oneLine(comment)
	if object, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range object.Fields.List {
			for _, name := range field.Names {
				src.comments[spec.Name.Name+"."+name.Name] = oneLine(field.Doc)
			}
		}
	}
}

func identifier(expression ast.Expr) string {
	if name, ok := expression.(*ast.Ident); ok {
		return name.Name
	}
	return ""
}
