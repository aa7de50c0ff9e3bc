package simulation

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/handover-dev/handover/events"
)

// rules are all that is checked. All but the last four have their names from the design.
var rules = []rule{
	{name: string(events.ProvenEmpty), write: each(on(letsGoOnlyOnProof), on(stopsOnlyOnProof), on(deletesOnlyEmptyPods), dropsOnlyEmptyStandIns, on(retiresOnlyEmptyNodes))},
	{name: string(events.KeepReplication), write: each(on(plansEnoughMembers), on(leavesEnoughCopies), on(commitsOnlyWholeTwins))},
	{name: string(events.LookBeforeDestroying), write: each(on(resizesAsPlanned), on(deletesOnlyReleasedVolumes), keepsTheHubsRights), order: ordersWhatIsWanted},
	{name: string(events.OneAtATime), write: each(on(startsAlone), runsOneJobANode, on(changesOneNode))},
	{name: string(events.OneBudget), write: on(stopsWithinBudget), eviction: evictsWithinBudget},
	{name: string(events.OnlyOurs), write: each(on(leavesUsersAnnotations), on(leavesOthersCordons)), order: leavesOthersExclusions, settled: labelsArePutBack},
	{name: string(events.NeverTwice), seat: givesASeatOnce},
	{name: string(events.SessionsFinish), write: on(deletesNoSession), eviction: evictsNoSession},
	{name: string(events.ComeBackOrRollBack), write: on(labelsOnlyWhatIsTrue), progress: haltsAfterAFailure},
	{name: string(events.NeverBlockOurselves), write: each(sparesItsOwnNamespaces, ownsNoData)},
	{name: "ChangesNothing", write: dryRunWritesNothing, progress: rejectsOnlyTheUnstarted},
	{name: "WellFormedRecord", progress: continuesItsRecord},
	{name: "PointOfNoReturn", write: on(keepsItsCommitment), progress: cancelsOnlyInTime},
	{name: settles, settled: each(operationsHaveEnded, sizeIsTheLastWish, noMarkIsLeft, statusIsRight, swapsAreTidy, nodesAreAsTheSpecSays, noCordonIsLeft, fleetIsAtSize)},
}

const settles = "Settles"

// rule is a promise, with a check for each kind of deed that could break it.
type rule struct {
	name string
	// write sees a service's writes to Kubernetes, progress what it adds to a record, and order what it tells the data system.
	write    check[written[client.Object]]
	progress check[appended]
	order    check[order]
	// eviction sees an eviction that Handover has allowed.
	eviction check[evicted]
	// seat sees an answer that gives a matchmaker a server.
	seat check[events.Allocation]
	// settled sees the world once the faults have stopped and nothing moves any more.
	settled check[atRest]
}

// check returns what is wrong with a deed, in words that follow the name of who did it.
type check[Deed any] func(*world, Deed) error

func (c check[Deed]) judge(w *world, deed Deed) error {
	if c == nil {
		return nil
	}
	return c(w, deed)
}

// written is a change to an object. One that is made has none before, and one that is gone none after.
type written[P any] struct{ before, after P }

// appended is a new event, and the record as it was before.
type appended struct {
	to *events.Operation
	events.Progress
}

// order is a call that changes what the data system does with a member.
type order struct {
	verb, member string
	// removes is whose entry it takes off the exclusion list.
	removes owner
}

// evicted is a pod that is about to be deleted, and the move in which that was asked for.
type evicted struct {
	pod   *corev1.Pod
	began int
}

type atRest struct{}

// on applies a check to the changes of objects of its type.
func on[P client.Object](c func(*world, written[P]) error) check[written[client.Object]] {
	return func(w *world, change written[client.Object]) error {
		before, existed := change.before.(P)
		after, exists := change.after.(P)
		if !existed || !exists {
			return nil
		}
		return c(w, written[P]{before, after})
	}
}

func each[Deed any](checks ...check[Deed]) check[Deed] {
	return func(w *world, deed Deed) (err error) {
		for _, c := range checks {
			err = errors.Join(err, c(w, deed))
		}
		return err
	}
}
