package datacluster

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/handover-dev/handover/events"
	"github.com/handover-dev/handover/services/planner/internal/record"
)

// maxWishName leaves room in an id for a verb, a hash and the number of an attempt.
const maxWishName = 36

// WishID returns the id for a wish. What makes it a new wish, such as a generation, goes in occasion.
func WishID(verb events.Verb, name, occasion string) string {
	sum := sha256.Sum256([]byte(name + "/" + occasion))
	return fmt.Sprintf("%s-%.*s-%x", verb, maxWishName, strings.ReplaceAll(name, ".", "_"), sum[:4])
}

// AttemptID returns the id of a wish's attempt, from 1.
func AttemptID(wish string, attempt int) string {
	if attempt == 1 {
		return wish
	}
	return fmt.Sprintf("%s-%d", wish, attempt)
}

func (all Procedures) wishes(v *View) []events.Request {
	if v.Cluster == nil || v.Problem() != nil {
		return nil
	}
	var wishes []events.Request
	for _, p := range all {
		wishes = append(wishes, p.Wishes(v)...)
	}
	return wishes
}

// lastAttempt returns the latest operation that was started for a wish, or a record that does not exist.
func (s *Situation) lastAttempt(wish events.Request) *record.Record {
	if attempts := s.Attempts[wish.ID]; len(attempts) > 0 {
		return attempts[len(attempts)-1]
	}
	return &record.Record{}
}

// grant starts an operation for the first wish that can have one, or returns nil.
func (all Procedures) grant(s *Situation) Action {
	for _, wish := range all.wishes(&s.View) {
		last := s.lastAttempt(wish)
		if last.Unfinished() {
			return nil
		}
		if s.heldBack(wish) != nil {
			continue
		}
		// A wish that was rejected still stands. It is tried again once what was in the way is gone.
		if last.State == events.Rejected {
			proposal, refusal := all.of(wish.Verb).Propose(&s.View, wish)
			check := s.WishChecks[wish.ID]
			if refusal != nil || s.Unanswered != nil {
				continue
			}
			if a := proposal.prepare(all.of(wish.Verb), s, wish); a != nil {
				return a
			}
			if check == nil {
				ask := proposal.check(&s.View)
				ask.Wish = wish.ID
				return ask
			}
			if proposal.refusal(check) != nil || check.Survey.Unreachable != nil {
				continue
			}
		}
		note := "as spec.replicas asks"
		if wish.Source == record.SourceAnnotation {
			note = "to follow its pod"
		}
		wish.ID = AttemptID(wish.ID, len(s.Attempts[wish.ID])+1)
		return Start{Request: wish, Note: note}
	}
	return nil
}
