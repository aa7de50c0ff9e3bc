// Package partitions is the protocol by which Handover places an application's replicas and chooses its leaders.
//
// A member of the application uses package participant, and a client package spectator. Neither imports Kubernetes.
// docs/partitions-protocol.md describes the same for other languages.
package partitions

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The CloudEvents types.
const (
	ReportType  = "dev.handover.partitions.report.v1"
	OrdersType  = "dev.handover.partitions.orders.v1"
	LookupType  = "dev.handover.partitions.lookup.v1"
	RoutingType = "dev.handover.partitions.routing.v1"
)

// Cluster names a DataCluster.
type Cluster struct{ Namespace, Name string }

var objectName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`)

// Validate says what is wrong with the names, if anything.
func (c Cluster) Validate() error {
	if !objectName.MatchString(c.Namespace) || strings.Contains(c.Namespace, ".") || !objectName.MatchString(c.Name) {
		return fmt.Errorf("%q is not the namespace and name of a DataCluster", c.Namespace+"/"+c.Name)
	}
	return nil
}

// ValidateMember says what is wrong with a member's name, if anything.
func ValidateMember(name string) error {
	if !objectName.MatchString(name) {
		return fmt.Errorf("%q is not the name of a pod", name)
	}
	return nil
}

// ReportSubject is where members send each [Report].
func (c Cluster) ReportSubject() string { return c.subject("report") }

// OrdersSubject is where a member gets its [Orders].
func (c Cluster) OrdersSubject(member string) string { return c.subject("orders." + token(member)) }

// RoutingSubject is where each new [Routing] is announced.
func (c Cluster) RoutingSubject() string { return c.subject("routing") }

// LookupSubject is where a [Lookup] is answered.
func (c Cluster) LookupSubject() string { return c.subject("lookup") }

func (c Cluster) subject(end string) string {
	return "handover.partitions." + c.Namespace + "." + token(c.Name) + "." + end
}

func token(name string) string { return strings.ReplaceAll(name, ".", "_") }

// Partition is one part of a resource. Its text form is "orders/3".
type Partition struct {
	Resource string
	Number   int
}

func (p Partition) String() string { return p.Resource + "/" + strconv.Itoa(p.Number) }

// Compare orders partitions by resource and number.
func (p Partition) Compare(other Partition) int {
	return cmp.Or(cmp.Compare(p.Resource, other.Resource), cmp.Compare(p.Number, other.Number))
}

// MarshalText implements [encoding.TextMarshaler].
func (p Partition) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Partition) UnmarshalText(text []byte) error {
	resource, digits, _ := strings.Cut(string(text), "/")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || resource == "" {
		return fmt.Errorf("%.80q is no partition: write it as orders/3", text)
	}
	*p = Partition{Resource: resource, Number: number}
	return nil
}

// State is what a replica does.
type State string

const (
	// Leader takes the writes of a LeaderStandby partition. It acknowledges one only when every standby has it.
	Leader State = "LEADER"
	// Standby has every write that was acknowledged.
	Standby State = "STANDBY"
	// Online serves an OnlineOffline partition.
	Online State = "ONLINE"
	// Offline keeps its data, and serves nothing.
	Offline State = "OFFLINE"
	// Dropped has no data. It is ordered, and never reported.
	Dropped State = "DROPPED"
	// Error has failed a transition, and serves nothing. It is reported, and never ordered.
	Error State = "ERROR"
)

// Active reports whether a replica in this state is in service.
func (s State) Active() bool { return s == Leader || s == Standby || s == Online }
