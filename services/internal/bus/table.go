package bus

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
)

// Row is a value in a [Table], with the sequence of the message that carried it.
type Row[T any] struct {
	Key      Key
	Value    T
	Sequence uint64

	pass int
}

// Decoder reads a message for a [Table]. With present false, the key is removed.
type Decoder[T any] func(*nats.Msg) (key Key, value T, present bool, err error)

// Table is a [Feed] that holds the latest value of each subject. It may be behind,
// so it is a reason to look and never permission to act. Its values are shared: do not change them.
type Table[T any] struct {
	filter    string
	decode    Decoder[T]
	listeners []func(Key, T)

	mu   sync.RWMutex
	rows map[string]map[string]Row[T] // by namespace and name
	pass int
}

// NewTable returns an empty table for the subjects that match filter.
func NewTable[T any](filter string, decode Decoder[T]) *Table[T] {
	return &Table[T]{filter: filter, decode: decode, rows: map[string]map[string]Row[T]{}}
}

// OnChange adds a listener, before the table is fed. For a removed key it gets the last value.
func (t *Table[T]) OnChange(listener func(Key, T)) { t.listeners = append(t.listeners, listener) }

// Row returns the row of a key.
func (t *Table[T]) Row(key Key) (Row[T], bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	row, found := t.rows[key.Namespace][key.Name]
	return row, found
}

// Get returns the value of a key, or the zero value.
func (t *Table[T]) Get(key Key) T {
	row, _ := t.Row(key)
	return row.Value
}

// Has reports whether the key has a value.
func (t *Table[T]) Has(key Key) bool {
	_, found := t.Row(key)
	return found
}

// IsEmpty reports whether no key has a value.
func (t *Table[T]) IsEmpty() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.rows) == 0
}

// In returns the rows of a namespace, by name.
func (t *Table[T]) In(namespace string) []Row[T] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.SortedFunc(maps.Values(t.rows[namespace]), func(a, b Row[T]) int { return cmp.Compare(a.Key.Name, b.Key.Name) })
}

// Where returns the keys of a namespace whose values match, by name. The table is locked while it asks.
func (t *Table[T]) Where(namespace string, matches func(T) bool) (keys []Key) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, row := range t.rows[namespace] {
		if matches(row.Value) {
			keys = append(keys, row.Key)
		}
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Compare(a.Name, b.Name) })
	return keys
}

// All returns every row, by namespace and name.
func (t *Table[T]) All() []Row[T] {
	t.mu.RLock()
	namespaces := slices.Sorted(maps.Keys(t.rows))
	t.mu.RUnlock()
	var rows []Row[T]
	for _, namespace := range namespaces {
		rows = append(rows, t.In(namespace)...)
	}
	return rows
}

// Filter implements [Feed].
func (t *Table[T]) Filter() string { return t.filter }

// Start implements [Feed].
func (t *Table[T]) Start() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pass++
}

// Apply implements [Feed].
func (t *Table[T]) Apply(stored Stored) error {
	key, value, present, err := t.decode(stored.Msg)
	if err != nil {
		return err
	}
	if !present {
		t.remove(key)
		return nil
	}
	t.mu.Lock()
	if t.rows[key.Namespace] == nil {
		t.rows[key.Namespace] = map[string]Row[T]{}
	}
	t.rows[key.Namespace][key.Name] = Row[T]{Key: key, Value: value, Sequence: stored.Sequence, pass: t.pass}
	t.mu.Unlock()
	t.notify(key, value)
	return nil
}

// CaughtUp implements [Feed]. It removes what this pass did not find.
func (t *Table[T]) CaughtUp() {
	for _, row := range t.All() {
		if row.pass != t.pass {
			t.remove(row.Key)
		}
	}
}

func (t *Table[T]) remove(key Key) {
	t.mu.Lock()
	row, found := t.rows[key.Namespace][key.Name]
	delete(t.rows[key.Namespace], key.Name)
	if len(t.rows[key.Namespace]) == 0 {
		delete(t.rows, key.Namespace)
	}
	t.mu.Unlock()
	if found {
		t.notify(key, row.Value)
	}
}

func (t *Table[T]) notify(key Key, value T) {
	for _, listener := range t.listeners {
		listener(key, value)
	}
}
