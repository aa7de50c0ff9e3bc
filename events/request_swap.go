package events

import (
	"errors"
	"fmt"
	"regexp"
)

// Swap asks for a twin to take a member's place. Set Data.Hold to commit it yourself, with [Complete].
func Swap(namespace, pod, twin string) Request {
	return Request{Namespace: namespace, Verb: VerbSwap, Target: pod, Data: RequestData{In: twin}}
}

// Complete asks for a held swap to commit, as soon as nothing stands against that. As a dry run it lists what does.
func Complete(namespace, operation string) Request {
	return Request{Namespace: namespace, Verb: VerbComplete, Target: operation}
}

// Replace asks for a member to be made again with empty volumes, while a stand-in holds its data.
func Replace(namespace, pod string) Request {
	return Request{Namespace: namespace, Verb: VerbReplace, Target: pod}
}

// ReplaceAll asks for each member of a DataCluster to be replaced in turn.
func ReplaceAll(namespace, dataCluster string) Request {
	return Request{Namespace: namespace, Verb: VerbReplace, Target: dataCluster, Data: RequestData{All: true}}
}

func checkSwap(r Request) error {
	switch twin := r.Data.In; {
	case twin == "":
		return errors.New(`"in" is missing from the data: name the pod that is to take the member's place`)
	case !objectName.MatchString(twin):
		return fmt.Errorf(`"in" is %.80q: give a pod's name alone, in lower case, with no kind or namespace`, twin)
	case twin == r.Target:
		return fmt.Errorf("%s cannot take its own place: name another pod, or replace it", twin)
	}
	return checkDeadline(r)
}

// volumeSize leaves out what Kubernetes accepts and nobody means, such as "10m", a hundredth of a byte.
var volumeSize = regexp.MustCompile(`^[1-9][0-9]{0,8}(\.[0-9]{1,3})?[MGTP]i?$`)

func checkReplace(r Request) error {
	switch class, size := r.Data.StorageClass, r.Data.Size; {
	case class != "" && !objectName.MatchString(class):
		return fmt.Errorf(`"storageClass" is %.80q: give a StorageClass's name alone, in lower case`, class)
	case size != "" && !volumeSize.MatchString(size):
		return fmt.Errorf(`"size" is %.40q: write a number from 1 up and a unit, as in 500Mi or 20Gi`, size)
	}
	return checkDeadline(r)
}

func checkDeadline(r Request) error {
	if r.Data.DeadlineSeconds < 0 {
		return fmt.Errorf(`"deadlineSeconds" is %d: use a number from 1 up, or leave it out`, r.Data.DeadlineSeconds)
	}
	return nil
}

func (d RequestData) swapDetails() (text string) {
	if d.In != "" {
		text += " for " + d.In
	}
	if d.All {
		text += ", all members"
	}
	if d.StorageClass != "" {
		text += ", on storage class " + d.StorageClass
	}
	if d.Size != "" {
		text += ", with volumes of " + d.Size
	}
	if d.Hold {
		text += ", held"
	}
	return text
}
