package cleanup_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jobsweep/jobsweep/internal/expect"
)

const releasedAPI = "../testdata/release/api.txt"

var recordAPI = flag.String("record-api", "", "add the exported API of the checkout in this folder to "+releasedAPI)

// The stored file has one line for each thing that a program may rely on. Each must still be true.
func TestExportedAPIKeepsTheRelease(t *testing.T) {
	released := strings.Split(strings.TrimSpace(string(expect.Must(os.ReadFile(releasedAPI)))), "\n")
	if *recordAPI != "" {
		released = slices.Compact(slices.Sorted(slices.Values(append(released, describeAPI(t, *recordAPI).lines...))))
		expect.NoError(t, os.WriteFile(releasedAPI, []byte(strings.Join(released, "\n")+"\n"), 0o644))
	}
	today := describeAPI(t, "..")
	for _, line := range released {
		if !today.has(line) {
			t.Errorf("no longer true: %s", line)
		}
	}
}

// api describes exported packages in lines of text.
type api struct {
	lines   []string
	aliases map[string]string // from an alias to the type that it stands for
}

var qualifiedName = regexp.MustCompile(`\w+\.\w+`)

// has allows for a type that was renamed, if its old name is left as an alias.
func (a *api) has(line string) bool {
	subject, rest, _ := strings.Cut(line, ": ")
	renamed := qualifiedName.ReplaceAllStringFunc(rest, func(name string) string {
		if target, ok := a.aliases[name]; ok {
			return target
		}
		return name
	})
	return slices.Contains(a.lines, line) || slices.Contains(a.lines, subject+": "+renamed)
}

func describeAPI(t *testing.T, checkout string) *api {
	a, packages := &api{aliases: map[string]string{}}, compiledPackages(t, checkout)
	for _, folder := range []string{"cleanup", "policy", "policy/verdict"} {
		expect.Must(os.ReadDir(checkout + "/" + folder)) // so that go test's cache notices a change there
		scope := expect.Must(packages.Import("github.com/jobsweep/jobsweep/" + folder)).Scope()
		for _, name := range scope.Names() {
			if token.IsExported(name) {
				a.describe(scope.Lookup(name))
			}
		}
	}
	return a
}

// compiledPackages imports from the build cache.
func compiledPackages(t *testing.T, checkout string) types.Importer {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", "./cleanup")
	list.Dir, list.Stderr = checkout, t.Output()
	files := map[string]string{}
	for line := range strings.Lines(string(expect.Must(list.Output()))) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

func (a *api) add(name, description string) { a.lines = append(a.lines, name+": "+description) }

func (a *api) describe(object types.Object) {
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		a.add(name, "const "+typeText(object.Type())+" = "+object.Val().ExactString())
	case *types.Var:
		a.add(name, "var "+typeText(object.Type()))
	case *types.Func:
		a.add(name, typeText(object.Type()))
	case *types.TypeName:
		if object.IsAlias() {
			a.aliases[name] = typeText(types.Unalias(object.Type()))
		}
		a.describeType(name, object.Type())
	}
}

func (a *api) describeType(name string, t types.Type) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		a.add(name, "type struct")
		a.describeFields(name, fields)
	} else {
		a.add(name, "type "+typeText(t.Underlying())) // an interface is one line, so that it cannot gain a method
	}
	if types.Comparable(t) {
		a.add(name, "comparable")
	}
	for receiver, t := range map[string]types.Type{"method of the value ": t, "method of the pointer ": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				a.add(name+"."+method.Obj().Name(), receiver+typeText(method.Type()))
			}
		}
	}
}

func (a *api) describeFields(name string, fields *types.Struct) {
	for i := range fields.NumFields() {
		field := fields.Field(i)
		if field.Exported() {
			a.add(name+"."+field.Name(), "field "+typeText(field.Type()))
		}
		if key, _, _ := strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ","); key != "" && key != "-" {
			a.add(name+"."+field.Name(), "JSON key "+key)
		}
		if promoted, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.describeFields(name, promoted)
		}
	}
}

// typeText leaves out the names of parameters, which a caller cannot see.
func typeText(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		text := fmt.Sprintf("func(%s) (%s)", typeText(t.Params()), typeText(t.Results()))
		if t.Variadic() {
			return "variadic " + text
		}
		return text
	case *types.Tuple:
		var parts []string
		for variable := range t.Variables() {
			parts = append(parts, typeText(variable.Type()))
		}
		return strings.Join(parts, ", ")
	}
	return types.TypeString(t, (*types.Package).Name)
}
