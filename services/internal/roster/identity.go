package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/handover-dev/handover/shared/api/v1alpha1"
)

// Identify returns what a member says of itself. Its node may be nil. With an error, the parts that could be read are still set.
func Identify(cluster *v1alpha1.DataCluster, pod *corev1.Pod, node *corev1.Node) (v1alpha1.Identity, error) {
	identity, err := declared(cluster, pod)
	identity.LogicalID = LogicalID(cluster, pod)
	if identity.Zone == "" && node != nil {
		identity.Zone = node.Labels[corev1.LabelTopologyZone]
	}
	return identity, err
}

// LogicalID is the one that a pod declares, or else the one that it is recorded as holding, or else its name.
func LogicalID(cluster *v1alpha1.DataCluster, pod *corev1.Pod) string {
	if identity, _ := declared(cluster, pod); identity.LogicalID != "" { // Identify reports a flaw.
		return identity.LogicalID
	}
	return HeldBy(cluster, pod.Name)
}

func declared(cluster *v1alpha1.DataCluster, pod *corev1.Pod) (v1alpha1.Identity, error) {
	setting := func(key string) string { return cmp.Or(pod.Annotations[key], cluster.Annotations[key]) }
	id, zone, domainErr := readDomain(pod.Annotations[v1alpha1.DomainAnnotation], setting(v1alpha1.TopologyAnnotation), setting(v1alpha1.FaultZoneTypeAnnotation))
	capacity, capacityErr := ParseCapacity(pod.Annotations[v1alpha1.CapacityAnnotation])
	identity := v1alpha1.Identity{
		LogicalID: cmp.Or(pod.Annotations[v1alpha1.LogicalIDKey], pod.Labels[v1alpha1.LogicalIDKey], id),
		Zone:      cmp.Or(pod.Annotations[v1alpha1.ZoneKey], pod.Labels[v1alpha1.ZoneKey], zone),
		Capacity:  capacity.String(),
	}
	if err := cmp.Or(domainErr, capacityErr); err != nil {
		return identity, fmt.Errorf("pod %s: %w", pod.Name, err)
	}
	return identity, nil
}

// readDomain finds the logical id and the fault zone in a DOMAIN, as Helix does.
func readDomain(domain, topology, zoneKey string) (id, zone string, _ error) {
	if domain == "" {
		return "", "", nil
	}
	// A YAML block scalar ends in a line break.
	if topology, zoneKey = strings.TrimSpace(topology), strings.TrimSpace(zoneKey); topology == "" {
		topology, zoneKey = "/zone/instance", cmp.Or(zoneKey, "zone")
	}
	keys := slices.DeleteFunc(strings.Split(strings.ReplaceAll(topology, " ", ""), "/"), func(key string) bool { return key == "" })
	if len(keys) == 0 {
		return "", "", fmt.Errorf("%s is %.80q: name its keys, as in /zone/host/logicalId", v1alpha1.TopologyAnnotation, topology)
	}
	idKey := keys[len(keys)-1]
	if zoneKey = cmp.Or(zoneKey, idKey); !slices.Contains(keys, zoneKey) {
		return "", "", fmt.Errorf("%s is %.80q: use one of the keys of %.80s", v1alpha1.FaultZoneTypeAnnotation, zoneKey, topology)
	}
	values, ok := readPairs(domain)
	if !ok {
		return "", "", fmt.Errorf("%s is %.80q: write it as zone=z1,host=db-7,logicalId=slot-3", v1alpha1.DomainAnnotation, domain)
	}
	return values[idKey], values[zoneKey], nil
}

// readPairs reads "a=1, b=2". Of a key that is repeated, the last value counts.
func readPairs(text string) (_ map[string]string, ok bool) {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(strings.TrimRight(strings.TrimSpace(text), ","), ",") {
		key, value, _ := strings.Cut(pair, "=")
		if key, value = strings.TrimSpace(key), strings.TrimSpace(value); key == "" || value == "" || strings.Contains(value, "=") {
			return nil, false
		}
		pairs[key] = value
	}
	return pairs, true
}

// Capacity is how much a member has of each thing that partitions use up.
type Capacity map[string]int64

// ParseCapacity reads a capacity map, as in "DISK=100,CPU=8". It may be empty.
func ParseCapacity(text string) (Capacity, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	pairs, ok := readPairs(text)
	capacity := Capacity{}
	for key, value := range pairs {
		amount, err := strconv.ParseInt(value, 10, 64)
		capacity[key], ok = amount, ok && err == nil && amount >= 0
	}
	if !ok {
		return nil, fmt.Errorf("%s is %.80q: write it as DISK=100,CPU=8, with whole numbers", v1alpha1.CapacityAnnotation, text)
	}
	return capacity, nil
}

// String has the keys in order, so that equal maps read the same.
func (c Capacity) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		pairs = append(pairs, fmt.Sprintf("%s=%d", key, c[key]))
	}
	return strings.Join(pairs, ",")
}
