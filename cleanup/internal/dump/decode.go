package dump

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// decoder turns the pieces that a splitter finds, all as JSON, into objects.
type decoder struct {
	ctx     context.Context
	name    string
	sink    Sink
	records int // objects of any kind, readable or not

	list     metav1.TypeMeta // of the list being read, once known
	items    int
	kindless []piece // its items that must wait for its kind
}

// piece is one record as JSON, with where it starts.
type piece struct {
	json []byte
	line int
	item int // its number in a list, from 1; 0 for a document
}

func (d *decoder) place(p piece) string {
	if p.item > 0 {
		return fmt.Sprintf("%s:%d: item %d", d.name, p.line, p.item)
	}
	return fmt.Sprintf("%s:%d", d.name, p.line)
}

// stop words an error that ends the file.
func (d *decoder) stop(line int, err error) error {
	return fmt.Errorf("%s: %w", d.place(piece{line: line}), err)
}

// startList takes what the document held before its items.
func (d *decoder) startList(head []byte) {
	d.list = metav1.TypeMeta{}
	_ = json.Unmarshal(head, &d.list) // endDocument reports a bad head
}

func (d *decoder) item(data []byte, line int) error {
	d.items++
	return d.object(piece{data, line, d.items}, false)
}

// brokenItem reports an item that is not even well-formed.
func (d *decoder) brokenItem(line int, err error) {
	d.items++
	d.unreadable(piece{line: line, item: d.items}, "", err)
}

// endDocument takes a whole document, or what is left of a list without its items.
func (d *decoder) endDocument(head []byte, line int, wasList bool) error {
	if !wasList {
		return d.object(piece{json: head, line: line}, true)
	}
	var err error
	if head != nil {
		err = json.Unmarshal(head, &d.list)
	}
	switch {
	case err != nil:
		d.unreadable(piece{line: line}, "", err)
	case d.list.Kind == "" && d.list.APIVersion != "":
		d.sink.CutShort(d.place(piece{line: line}))
	case d.list.Kind != "":
		d.records++
	}
	return d.endList()
}

// brokenDocument reports a document that is not well-formed.
func (d *decoder) brokenDocument(line int, err error) error {
	d.unreadable(piece{line: line}, "", err)
	return d.endList()
}

func (d *decoder) endList() error {
	for _, p := range d.kindless {
		if err := d.object(p, true); err != nil {
			return err
		}
	}
	d.list, d.items, d.kindless = metav1.TypeMeta{}, 0, nil
	return nil
}

type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        *struct{} `json:"metadata"`
}

func (d *decoder) object(p piece, lastChance bool) error {
	if err := d.ctx.Err(); err != nil {
		return err
	}
	var h header
	if err := json.Unmarshal(p.json, &h); err != nil && h.Kind == "" {
		if p.item > 0 || bytes.HasPrefix(p.json, []byte("{")) {
			d.unreadable(p, "", err)
		}
		return nil
	}
	if h.Kind == "" && p.item > 0 { // the API's own lists name the kind once, maybe after the items
		if d.list.Kind == "" && !lastChance {
			d.kindless = append(d.kindless, piece{bytes.Clone(p.json), p.line, p.item})
			return nil
		}
		h.Kind, h.APIVersion = strings.TrimSuffix(d.list.Kind, "List"), d.list.APIVersion
	}
	switch {
	case h.Kind == "" && h.Metadata != nil:
		d.unreadable(p, "", errors.New("the record has no kind"))
	case strings.HasSuffix(h.Kind, "List") && p.item > 0:
		return d.nested(p)
	case h.Kind != "":
		d.typed(p, h.TypeMeta)
	}
	return nil
}

// nested reads a list within a list.
func (d *decoder) nested(p piece) error {
	d.records++
	return splitJSON(bytes.NewReader(p.json), p.line, &decoder{ctx: d.ctx, name: d.name, sink: d.sink})
}

func (d *decoder) typed(p piece, kind metav1.TypeMeta) {
	d.records++
	group, _, grouped := strings.Cut(kind.APIVersion, "/")
	batch, core := kind.APIVersion == "" || group == "batch", !grouped
	switch {
	case kind.Kind == "Job" && batch:
		deliver(d, p, kind.Kind, d.sink.AddJob)
	case kind.Kind == "CronJob" && batch:
		deliver(d, p, kind.Kind, d.sink.AddCronJob)
	case kind.Kind == "Pod" && core:
		deliver(d, p, kind.Kind, d.sink.AddPod)
	case kind.Kind == "Namespace" && core:
		deliver(d, p, kind.Kind, d.sink.AddNamespace)
	}
}

func deliver[T any, P interface {
	*T
	metav1.Object
}](d *decoder, p piece, kind string, add func(P)) {
	object := P(new(T))
	switch err := json.Unmarshal(p.json, object); {
	case err != nil:
		d.unreadable(p, kind, err)
	case object.GetName() == "":
		d.unreadable(p, kind, errors.New("it has no metadata.name"))
	default:
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
		add(object)
	}
}

func (d *decoder) unreadable(p piece, kind string, cause error) {
	d.records++
	u := Unreadable{Kind: kind, Meta: identity(p.json)}
	what := strings.TrimSpace(cmp.Or(kind, "record") + " " + u.Meta.Name)
	u.Err = fmt.Errorf("%s: cannot read %s: %w", d.place(p), what, cause)
	d.sink.AddUnreadable(u)
}

// identity reads just who a record is, so that a fault elsewhere in it does not hide that.
func identity(data []byte) metav1.ObjectMeta {
	var record struct {
		Metadata struct {
			metav1.OwnerReference `json:",inline"`        // for its name and uid
			Namespace             string                  `json:"namespace"`
			OwnerReferences       []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	_ = json.Unmarshal(data, &record) // whatever it filled in is of use
	m := record.Metadata
	if m.Name != "" {
		m.Namespace = cmp.Or(m.Namespace, metav1.NamespaceDefault)
	}
	return metav1.ObjectMeta{Name: m.Name, Namespace: m.Namespace, UID: m.UID, OwnerReferences: m.OwnerReferences}
}
