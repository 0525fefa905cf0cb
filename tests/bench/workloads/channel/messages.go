package main

import (
	"fmt"
	"os"
	"strconv"
)

func main() {
	size, _ := strconv.Atoi(os.Args[1])
	capacity, _ := strconv.Atoi(os.Args[2])
	messages := make(chan int, capacity)
	go func() {
		for item := 1; item <= size; item++ {
			messages <- item * 2
		}
		close(messages)
	}()

	total := 0
	for message := range messages {
		total += message
	}
	fmt.Println(total)
}
