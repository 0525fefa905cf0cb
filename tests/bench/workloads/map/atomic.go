package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	results := make([]int, size)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for worker := 0; worker < 100; worker++ {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for item := int(taken.Add(1)); item <= size; item = int(taken.Add(1)) {
				results[item-1] = item * 2
			}
		}()
	}
	workers.Wait()

	total := 0
	for _, result := range results {
		total += result
	}
	fmt.Println(total)
}
