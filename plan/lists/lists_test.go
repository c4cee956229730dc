package lists

import (
	"slices"
	"testing"
)

func even(n int) bool { return n%2 == 0 }

func TestFilterLeavesItsArgumentAlone(t *testing.T) {
	list := []int{1, 2, 3, 4}
	evens, rest := Filter(list, even), Without(list, 1, 4)
	if !slices.Equal(evens, []int{2, 4}) || !slices.Equal(rest, []int{2, 3}) || !slices.Equal(list, []int{1, 2, 3, 4}) {
		t.Errorf("got %v and %v, and left %v", evens, rest, list)
	}
}

// JSON tells null from [], and so do the digests of plans.
func TestWhichEmptyResultsAreNil(t *testing.T) {
	if Filter([]int(nil), even) != nil || Filter([]int{1}, even) == nil || Map([]int{}, even) != nil {
		t.Error("an empty result is not of the documented kind")
	}
}

func TestFindGivesTheFirstMatch(t *testing.T) {
	first, found := Find([]int{1, 2, 4}, even)
	if first != 2 || !found {
		t.Errorf("got %d, %t", first, found)
	}
	none, found := Find([]int{1}, even)
	if none != 0 || found {
		t.Errorf("got %d, %t without a match", none, found)
	}
}

func TestAll(t *testing.T) {
	if !All(nil, even) || !All([]int{2, 4}, even) || All([]int{2, 3}, even) {
		t.Error("All is not true of just the lists without an exception")
	}
}
