package simulation

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/services/internal/kube"
)

// apiServer stands in for Kubernetes' own. Names are unique across namespaces. A stored object is never changed, only replaced.
type apiServer struct {
	world *world
	// objects has those of each kind, by name.
	objects map[string][]client.Object
	version int
	// log has the change that made each version.
	log []written[client.Object]
}

// namespaced are the kinds that scripts make in the one namespace.
var namespaced = []string{"DataCluster", "StatefulSet", "Pod", "PersistentVolumeClaim", "AvailabilityBudget", "Fleet"}

type objectKey struct{ kind, name string }

func newAPIServer(w *world) *apiServer {
	return &apiServer{world: w, objects: map[string][]client.Object{}}
}

func kindOf(object any) string { return reflect.TypeOf(object).Elem().Name() }

func keyOf(object client.Object) objectKey { return objectKey{kindOf(object), object.GetName()} }

func field(object client.Object, name string) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName(name)
}

func clone[P client.Object](object P) P { return object.DeepCopyObject().(P) }

func (s *apiServer) search(key objectKey) (int, bool) {
	return slices.BinarySearchFunc(s.objects[key.kind], key.name, func(o client.Object, name string) int { return cmp.Compare(o.GetName(), name) })
}

func (s *apiServer) find(key objectKey) client.Object {
	if i, found := s.search(key); found {
		return s.objects[key.kind][i]
	}
	return nil
}

func (s *apiServer) create(object client.Object) {
	if object.GetNamespace() == "" && slices.Contains(namespaced, kindOf(object)) {
		object.SetNamespace(namespace)
	}
	object.SetUID(types.UID(fmt.Sprint("uid-", s.version+1)))
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	s.commit(nil, object)
}

// update stores a changed copy of an object. As in Kubernetes, a write that changes nothing keeps the version.
func (s *apiServer) update(before, after client.Object) {
	switch {
	case after.GetDeletionTimestamp() != nil && len(after.GetFinalizers()) == 0:
		s.commit(before, nil)
	case !reflect.DeepEqual(before, after):
		if spec := field(before, "Spec"); spec.IsValid() && !reflect.DeepEqual(spec.Interface(), field(after, "Spec").Interface()) {
			after.SetGeneration(before.GetGeneration() + 1)
		}
		s.commit(before, after)
	}
}

func (s *apiServer) delete(object client.Object) {
	if object.GetDeletionTimestamp() == nil {
		doomed := clone(object)
		doomed.SetDeletionTimestamp(new(metav1.Now().Rfc3339Copy()))
		doomed.SetGeneration(object.GetGeneration() + 1)
		s.update(object, doomed)
	}
}

func (s *apiServer) commit(before, after client.Object) {
	key := keyOf(cmp.Or(before, after))
	i, found := s.search(key)
	if found {
		s.objects[key.kind] = slices.Delete(s.objects[key.kind], i, i+1)
	}
	if s.version++; after != nil {
		after.SetResourceVersion(strconv.Itoa(s.version))
		s.objects[key.kind] = slices.Insert(s.objects[key.kind], i, after)
	}
	s.log = append(s.log, written[client.Object]{before, after})
	s.world.watcher.notice(cmp.Or(after, before))
	s.world.changed(before, after)
}

// get returns the stored object of that name, or nil.
func get[T any, P kube.Object[T]](w *world, name string) P {
	object, _ := w.api.find(objectKey{kindOf(P(nil)), name}).(P)
	return object
}

// all returns the stored objects of a kind.
func all[T any, P kube.Object[T]](w *world) []P {
	var objects []P
	for _, object := range w.api.objects[kindOf(P(nil))] {
		objects = append(objects, object.(P))
	}
	return objects
}

// edit changes an object as a user or a controller would. With no such object it does nothing.
func edit[T any, P kube.Object[T]](w *world, name string, change func(P)) {
	if before := get[T, P](w, name); before != nil {
		after := clone(before)
		change(after)
		w.api.update(before, after)
	}
}

func reset(object runtime.Object) { reflect.ValueOf(object).Elem().SetZero() }
